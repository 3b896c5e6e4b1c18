from .exporting import OnnxModel as OnnxModel
from .exporting import to_onnx as to_onnx
from .gate import exportable as exportable
