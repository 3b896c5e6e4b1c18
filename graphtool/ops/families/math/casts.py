"""Conversion between element types."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType

_MANTISSA_BITS = {"float64": 52, "complex128": 52, "float32": 23, "complex64": 23, "float16": 10, "bfloat16": 7}


def _truncated(x: Array, source: DType, target: DType) -> Array:
    """Clear the mantissa bits that the target lacks, so that the conversion has nothing to round.

    TensorFlow rounds all the same between the two half precisions, and from double precision to bfloat16.
    """
    if source.name not in _MANTISSA_BITS or target.name not in _MANTISSA_BITS:
        return x
    dropped = _MANTISSA_BITS[source.name] - _MANTISSA_BITS[target.name]
    if dropped <= 0 or source.size == 2 or (target.name == "bfloat16" and x.real.itemsize == 8):
        return x
    bits = x.ravel().view(f"u{x.real.itemsize}")
    return np.where(np.isnan(x), x, (bits >> dropped << dropped).view(x.dtype).reshape(x.shape))


@kernel("Cast", "_HostCast")
def cast(x: Array, *, SrcT: DType, DstT: DType, Truncate: bool) -> Array:
    if SrcT is DstT:
        return x
    if SrcT.is_object or DstT.is_object:
        raise OpError(f"cast {SrcT} to {DstT} is not supported", hint="StringToNumber and AsString convert strings")
    if Truncate:
        x = _truncated(x, SrcT, DstT)
    if SrcT.is_complex and not DstT.is_complex:
        x = x.real
    return x.astype(DstT.numpy)


@shape_rule("Cast", "_HostCast")
def cast_shape(x: Fact, *, SrcT: DType, DstT: DType) -> Fact:
    if SrcT is DstT:
        return x
    if x.partial is None or not DstT.is_integer or DstT.numpy.kind not in "iu":
        return Fact(x.dims)
    limits = np.iinfo(DstT.numpy)
    kept = (entry if entry is not None and limits.min <= entry <= limits.max else None for entry in x.partial)
    return Fact(x.dims, partial=tuple(kept))
