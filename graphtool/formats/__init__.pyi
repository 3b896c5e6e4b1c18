from .checkpoint_editor import CheckpointEditor as CheckpointEditor
from .op_lists import read_op_list as read_op_list
from .outputs import replacing_output as replacing_output
from .reading import format_title as format_title
from .source import SAVED_MODEL_FILES as SAVED_MODEL_FILES
from .writing import is_onnx as is_onnx
from .writing import output_format as output_format
