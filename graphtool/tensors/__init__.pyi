from .arrays import Array as Array
from .arrays import as_array as as_array
from .npz import in_numpy_types as in_numpy_types
from .npz import read_npy as read_npy
from .npz import read_npz as read_npz
from .npz import write_npz as write_npz
from .shapes import Shape as Shape
from .shapes import format_shape as format_shape
