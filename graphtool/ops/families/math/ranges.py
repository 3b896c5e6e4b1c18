"""Evenly spaced numbers."""

import math

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import is_integer, scalar_integer, widened
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, with_rank


def _range_length(start: Array, limit: Array, delta: Array) -> int:
    first, end, step = start.item(), limit.item(), delta.item()
    if step == 0:
        raise OpError("requires delta != 0")
    if step > 0 and first > end:
        raise OpError(f"requires start <= limit when delta > 0, but they are {first} and {end}")
    if step < 0 and first < end:
        raise OpError(f"requires start >= limit when delta < 0, but they are {first} and {end}")
    if is_integer(start):
        return int(-((first - end) // step))
    with np.errstate(all="ignore"):
        steps = abs(float(((limit - start) / delta).item()))  # Rounded in the inputs' precision.
    if not steps < 2**63:
        raise OpError(f"the range from {first} to {end} by {step} has no length that fits in int64")
    return math.ceil(steps)


@kernel("Range")
def range_(start: Array, limit: Array, delta: Array) -> Array:
    for name, value in (("start", start), ("limit", limit), ("delta", delta)):
        if value.shape != (1,):  # The oldest graphs use a vector of one as a scalar.
            with_rank(value.shape, 0, name)
    length = _range_length(start, limit, delta)
    check_allocation((length,), start.itemsize)
    numbers: Array = np.arange(length, dtype=widened(start).dtype).astype(start.dtype, copy=False)
    numbers *= delta
    numbers += start
    return numbers


@shape_rule("Range")
def range_shape(start: Fact, limit: Fact, delta: Fact) -> Shape:
    for name, fact in (("start", start), ("limit", limit), ("delta", delta)):
        with_rank(fact.dims, 0, name)
    if start.value is None or limit.value is None or delta.value is None:
        return (None,)
    return (_range_length(start.value, limit.value, delta.value),)


def _point_count(num: Array) -> int:
    count = scalar_integer(num, "num")
    if count <= 0:
        raise OpError(f"requires num > 0, but it is {count}")
    return count


@kernel("LinSpace")
def lin_space(start: Array, stop: Array, num: Array) -> Array:
    with_rank(start.shape, 0, "start")
    with_rank(stop.shape, 0, "stop")
    count = _point_count(num)
    if count == 1:
        return start.reshape(1)
    check_allocation((count,), start.itemsize)
    start, stop = widened(start), widened(stop)
    points: Array = start + (stop - start) / (count - 1) * np.arange(count, dtype=start.dtype)
    points[-1] = stop
    return points


@shape_rule("LinSpace")
def lin_space_shape(start: Fact, stop: Fact, num: Fact) -> Shape:
    for name, fact in (("start", start), ("stop", stop), ("num", num)):
        with_rank(fact.dims, 0, name)
    return (None if num.value is None else _point_count(num.value),)
