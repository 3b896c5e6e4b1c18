"""Comparisons and logic, and the ops that choose between values by them."""

from itertools import zip_longest

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import broadcasting, like_both, like_first
from graphtool.ops.facts import Content, Fact
from graphtool.ops.families.math._operands import SMALL_RESULT, Binary, binary_kernel, broadcast_shape
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims, Shape, broadcast, format_shape, merge, merge_dim, relax

_PREDICATES: dict[str, Binary] = {
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "LogicalAnd": np.logical_and,
    "LogicalOr": np.logical_or,
}
_EQUALITIES = {"Equal": binary_kernel(np.equal), "NotEqual": binary_kernel(np.not_equal)}

for _op, _function in _PREDICATES.items():
    kernel(_op)(binary_kernel(_function))
shape_rule(*_PREDICATES)(broadcasting)
shape_rule("ApproximateEqual")(like_both)
shape_rule("Bucketize", "ClipByValue")(like_first)


def _clashing_sizes(first: Dims, second: Dims) -> list[Dims]:
    """Return the pairs of sizes that may not broadcast. TensorFlow takes two unknown sizes to be equal."""
    pairs = zip_longest(reversed(first), reversed(second), fillvalue=1)
    return [(a, b) for a, b in pairs if 1 not in (a, b) and a != b]


@kernel(*_EQUALITIES)
def equality(x: Array, y: Array, *, op: str, incompatible_shape_error: bool) -> Array:
    if not incompatible_shape_error and _clashing_sizes(x.shape, y.shape):
        return np.array(op == "NotEqual")
    return _EQUALITIES[op](x, y)


@shape_rule(*_EQUALITIES)
def equality_shape(x: Fact, y: Fact, *, incompatible_shape_error: bool) -> Shape:
    if not incompatible_shape_error and x.dims and y.dims and (clashes := _clashing_sizes(x.dims, y.dims)):
        return () if any(None not in pair for pair in clashes) else None
    return broadcast(x.dims, y.dims)


@kernel("ApproximateEqual")
def approximate_equal(x: Array, y: Array, *, tolerance: float) -> Array:
    merge(x.shape, y.shape)
    return np.asarray(np.abs(x - y) <= tolerance)


def _select_shape(condition: Shape, then: Shape, otherwise: Shape) -> Shape:
    """The condition is a scalar, a vector that picks rows, or as large as the values."""
    dims = merge(then, otherwise, "the shapes of 'then' and 'else'")
    if not condition:
        return dims
    if len(condition) == 1 and dims is None:
        return None
    if len(condition) == 1 and dims:
        return (merge_dim(condition[0], dims[0], "the sizes of the condition and the first dimension"), *dims[1:])
    return merge(condition, dims, "the shapes of the condition and the values")


@kernel("Select")
def select(condition: Array, then: Array, otherwise: Array) -> Array:
    if not condition.shape == then.shape == otherwise.shape:
        _select_shape(condition.shape, then.shape, otherwise.shape)
    if condition.ndim == 0:
        return then if condition else otherwise
    return np.where(condition.reshape(condition.shape + (1,) * (then.ndim - condition.ndim)), then, otherwise)


@kernel("SelectV2")
def select_v2(condition: Array, then: Array, otherwise: Array) -> Array:
    if (
        condition.size * then.size * otherwise.size > SMALL_RESULT
        and not condition.shape == then.shape == otherwise.shape
    ):
        check_allocation(broadcast_shape(condition.shape, then.shape, otherwise.shape), then.itemsize)
    return np.where(condition, then, otherwise)


@shape_rule("Select", "SelectV2")
def select_shape(condition: Fact, then: Fact, otherwise: Fact, *, op: str) -> Fact:
    if op == "Select":
        dims = _select_shape(condition.dims, then.dims, otherwise.dims)
    else:
        dims = broadcast(condition.dims, broadcast(then.dims, otherwise.dims))
    contents = zip(then.handle or (), otherwise.handle or ())
    return Fact(dims, handle=tuple(Content(a.dtype, relax(a.dims, b.dims)) for a, b in contents) or None)


@kernel("ClipByValue")
def clip_by_value(x: Array, low: Array, high: Array) -> Array:
    for bound in (low, high):
        if bound.shape not in ((), x.shape):
            found = format_shape(bound.shape)
            raise OpError(f"a bound must be a scalar or have the input's shape {format_shape(x.shape)}, not {found}")
    return np.asarray(np.maximum(np.minimum(x, high), low))


@kernel("Bucketize")
def bucketize(x: Array, *, boundaries: tuple[float, ...]) -> Array:
    edges = np.array(boundaries, np.float32)
    if (edges[1:] < edges[:-1]).any():
        raise OpError("expected sorted boundaries")
    return np.searchsorted(edges, x if x.dtype == np.float64 else x.astype(np.float32), side="right")
