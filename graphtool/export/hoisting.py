"""Which nodes of a loop's body can run once, before it. They must not fail, for the body may never run."""

from collections.abc import Sequence

from graphtool.export.building.tensors import Tensor
from graphtool.ops.traits import BINARY, MATRIX_PRODUCTS, RESHAPES, SHAPE_READERS, UNARY

# These fail only for their inputs' shapes and integers.
_CHECKED_BY_INFERENCE = (
    BINARY | MATRIX_PRODUCTS | RESHAPES | {"ConcatV2", "Split", "StridedSlice", "Transpose", "Unpack"}
)


def cannot_fail(op: str, inputs: Sequence[Tensor]) -> bool:
    if any(x.content is not None for x in inputs):
        return False
    if op in UNARY or op in SHAPE_READERS:
        return True
    if op not in _CHECKED_BY_INFERENCE or any(x.value is None and x.dtype.numpy.kind != "f" for x in inputs):
        return False
    is_scaling = op in BINARY and any(x.dims == () for x in inputs)
    return is_scaling or all(x.dims is not None and None not in x.dims for x in inputs)
