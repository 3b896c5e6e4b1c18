from .arrays import Mismatch as Mismatch
from .arrays import compare_arrays as compare_arrays
from .checkpoints import KeyChange as KeyChange
from .checkpoints import compare_checkpoints as compare_checkpoints
from .expected import compare_with_expected as compare_with_expected
