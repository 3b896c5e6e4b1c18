"""Ops that give the same elements another shape."""

from collections.abc import Sequence

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.sizes import known_axis, reshaped
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule


@onnx_rule("Reshape")
def reshape(b: Translator, x: Tensor, shape: Tensor) -> Tensor:
    return reshaped(b, x, shape)


@onnx_rule("ExpandDims")
def expand_dims(b: Translator, x: Tensor, axis: Tensor) -> Tensor:
    return b.op("Unsqueeze", x, [0] if x.rank == 0 else b.vector(axis))


@onnx_rule("Squeeze")
def squeeze(b: Translator, x: Tensor, *, squeeze_dims: Sequence[int]) -> Tensor:
    if not squeeze_dims and (x.dims is None or None in x.dims):
        # ONNX's own inference would take an unknown size not to be 1.
        sizes = b.shape(x)
        return b.op("Reshape", x, b.op("Compress", sizes, ~sizes.equals(1), axis=0), allowzero=1)
    ones = (axis for axis, size in enumerate(x.dims or ()) if size == 1)
    axes = sorted({known_axis(axis, x.rank) for axis in squeeze_dims or ones})
    return b.op("Squeeze", x, axes) if axes else x
