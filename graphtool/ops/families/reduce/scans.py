"""Running sums and products along an axis."""

import numpy as np

from graphtool.ops.common_rules import like_first
from graphtool.ops.families.math._operands import scalar_integer, widened
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import normalize_axis

_SCANS: dict[str, np.ufunc] = {"Cumprod": np.multiply, "Cumsum": np.add, "CumulativeLogsumexp": np.logaddexp}

shape_rule(*_SCANS)(like_first)


@kernel(*_SCANS)
def scan(x: Array, axis: Array, *, exclusive: bool, reverse: bool, op: str) -> Array:
    along = normalize_axis(scalar_integer(axis, "axis"), x.ndim)
    x = widened(x)
    result = np.empty(x.shape, x.dtype)
    source, target = (array.swapaxes(0, along)[:: -1 if reverse else 1] for array in (x, result))
    if exclusive:
        target[:1] = _SCANS[op].identity
        source, target = source[:-1], target[1:]
    _SCANS[op].accumulate(source, 0, x.dtype, target)
    return result
