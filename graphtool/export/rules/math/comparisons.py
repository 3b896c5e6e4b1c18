"""Comparisons and logic."""

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.fill import ones_like
from graphtool.export.rules.control_flow import either
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes

_PREDICATES = {
    "Greater": "Greater",
    "GreaterEqual": "GreaterOrEqual",
    "Less": "Less",
    "LessEqual": "LessOrEqual",
    "LogicalAnd": "And",
    "LogicalOr": "Or",
}


@onnx_rule(*_PREDICATES)
def predicate(b: Translator, x: Tensor, y: Tensor, *, op: str) -> Tensor:
    return b.op(_PREDICATES[op], x, y)


def _shapes_clash(b: Translator, x: Tensor, y: Tensor) -> Tensor:
    """Return whether two shapes do not broadcast, as a constant where the known sizes tell."""
    pairs = [pair for pair in zip(reversed(x.dims or ()), reversed(y.dims or ())) if 1 not in pair]
    if any(None not in pair and pair[0] != pair[1] for pair in pairs):
        return b.constant(True)
    is_settled = None not in (x.dims, y.dims) and all(None not in pair for pair in pairs)
    if is_settled or x is y or any(each.dims is not None and set(each.dims) <= {1} for each in (x, y)):
        return b.constant(False)
    first, second = (b.vector(ones_like(b, b.shape(other)), b.shape(own)) for own, other in ((x, y), (y, x)))
    clashes = ~(first.equals(second) | first.equals(1) | second.equals(1))
    return b.op("ReduceSum", clashes.cast(dtypes.int64), keepdims=0).with_dims(()) > 0


@onnx_rule("Equal", "NotEqual")
def equality(b: Translator, x: Tensor, y: Tensor, *, op: str, incompatible_shape_error: bool) -> Tensor:
    """With the attr off, as in Python's `==`, shapes that do not broadcast give a scalar."""
    clash = b.constant(False) if incompatible_shape_error else _shapes_clash(b, x, y)
    if x.dtype is dtypes.uint64:
        x, y = x.cast(dtypes.int64), y.cast(dtypes.int64)
    (same,) = either(b, clash, lambda: [b.constant(False)], lambda: [x.equals(y)])
    return same if op == "Equal" else ~same


@onnx_rule("ApproximateEqual")
def approximate_equal(b: Translator, x: Tensor, y: Tensor, *, tolerance: float) -> Tensor:
    if not x.dtype.is_floating:
        raise Refusal(f"it is exported for floats only, not {x.dtype}")
    return b.op("Abs", x - y) <= tolerance


@onnx_rule("ClipByValue")
def clip_by_value(b: Translator, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    if low.value is not None and high.value is not None and low.rank == high.rank == 0 and low.value <= high.value:
        return b.op("Clip", x, low, high)
    return b.op("Max", b.op("Min", x, high), low)


@onnx_rule("Bucketize")
def bucketize(b: Translator, x: Tensor, *, boundaries: tuple[float, ...]) -> Tensor:
    """A NaN is below no boundary, and so in the last bucket."""
    x = x if x.dtype is dtypes.float64 else x.cast(dtypes.float32)
    if not boundaries:
        return (x < x).cast(dtypes.int32)
    passed = ~(b.op("Unsqueeze", x, [-1]) < list(boundaries))
    return b.reduce("ReduceSum", passed.cast(dtypes.int32), [-1])
