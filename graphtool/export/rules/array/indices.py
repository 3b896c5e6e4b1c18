"""Making indices, and making ONNX Runtime reject those that TensorFlow rejects."""

import numpy as np

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.sizes import Size, as_tensor
from graphtool.export.translation import Translator
from graphtool.tensors import dtypes

# Ops whose result is not negative, unless one of this many first inputs is.
_SIGN_KEEPERS = {
    **dict.fromkeys(("ArgMax", "ArgMin", "NonMaxSuppression", "NonZero", "Shape", "Size"), 0),
    **dict.fromkeys(("Cast", "Expand", "Gather", "Reshape", "Slice", "Squeeze", "Tile", "Transpose", "Unsqueeze"), 1),
    "Range": 3,
}
_MOST_STEPS = 16


def is_never_negative(x: Tensor) -> bool:
    """Whether the elements are plainly sizes or positions."""
    if x.value is not None:
        return bool((x.value >= 0).all())
    pending = [x.source.value]
    for _ in range(_MOST_STEPS):
        if not pending:
            break
        if (value := pending.pop()) is None:
            return False
        if (node := value.producer()) is None:
            stored = value.const_value
            if stored is None or stored.dtype.numpy() != x.dtype.numpy or (stored.numpy() < 0).any():
                return False
        elif node.op_type in _SIGN_KEEPERS:
            pending += node.inputs[: _SIGN_KEEPERS[node.op_type]]
        elif (node.op_type, value.index()) != ("TopK", 1):
            return False
    return not pending


def checked_indices(b: Translator, indices: Tensor) -> Tensor:
    """Return int32 or int64 indices with each negative one out of range, since ONNX would count it from the end."""
    wide = indices if indices.dtype is dtypes.int32 else indices.cast(dtypes.int64)
    if is_never_negative(indices):
        return wide
    return b.op("Where", wide < 0, np.iinfo(wide.dtype.numpy).max, wide)


def failing_if(b: Translator, is_bad: Tensor, integers: Tensor) -> Tensor:
    """Return the integers, computed so that the model fails if any element of `is_bad` is true."""
    count = b.op("ReduceSum", is_bad.cast(dtypes.int64), keepdims=0)
    return integers + b.op("Gather", b.constant([0], integers.dtype), count).with_dims(())


def counting(b: Translator, count: Size) -> Tensor:
    """Return the int64 vector from 0 up to `count`."""
    return b.op("Range", 0, as_tensor(b, count), 1).with_dims((count if isinstance(count, int) else None,))


def flat_positions(b: Translator, shape: Tensor) -> Tensor:
    """Return a tensor of this shape whose elements are their own positions in memory."""
    sizes = b.vector(shape)
    numbers = counting(b, b.op("ReduceProd", sizes, keepdims=0).with_dims(()))
    return b.op("Reshape", numbers, sizes, allowzero=1)
