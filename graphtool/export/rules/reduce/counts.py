"""Counting how often values occur."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.fill import fill, zero
from graphtool.export.rules.array.indices import failing_if
from graphtool.export.rules.array.sizes import as_size, count_of, reshaped, sizes_of
from graphtool.export.rules.array.split import sliced
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


def _counted(b: Translator, values: Tensor, size: Tensor, weights: Tensor, is_binary: bool) -> Tensor:
    """Count along the last axis. Values beyond `size` go to an extra bin, which is cut off."""
    bins, values = as_size(b, size), values.cast(dtypes.int64)
    targets = b.op("Min", failing_if(b, values < 0, values), bins)
    dtype = dtypes.float32 if weights.dtype.size < 4 and weights.dtype.is_floating else weights.dtype
    amounts = fill(b, b.shape(values), b.constant(1, dtype))
    if not is_binary and 0 not in (weights.dims or ()):  # No weights at all, which may show only now, stand for ones.
        flat = b.op("Concat", reshaped(b, weights.cast(dtype), [-1]), reshaped(b, amounts, [-1]), axis=0)
        amounts = reshaped(b, sliced(b, flat, [(0, 0, count_of(b, values), 1)]), b.shape(values))
    zeros = fill(b, b.vector(*sizes_of(b, values)[:-1], bins + 1), zero(b, dtype))
    counts = b.op("ScatterElements", zeros, targets, amounts, axis=-1, reduction=None if is_binary else "add")
    return sliced(b, counts, [(-1, 0, -1, 1)])


@onnx_rule("Bincount")
def bincount(b: Translator, values: Tensor, size: Tensor, weights: Tensor) -> Tensor:
    return _counted(b, reshaped(b, values, [-1]), size, weights, is_binary=False)


@onnx_rule("DenseBincount")
def dense_bincount(b: Translator, values: Tensor, size: Tensor, weights: Tensor, *, binary_output: bool) -> Tensor:
    return _counted(b, values if values.known_dims() else reshaped(b, values, [1]), size, weights, binary_output)
