"""Comparisons and logic."""

from graphtool.export.building.tensors import Refusal, Tensor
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


def _never_broadcast(x: Tensor, y: Tensor) -> bool:
    pairs = zip(reversed(x.dims or ()), reversed(y.dims or ()))
    return any({1, None}.isdisjoint(pair) and pair[0] != pair[1] for pair in pairs)


@onnx_rule("Equal", "NotEqual")
def equality(b: Translator, x: Tensor, y: Tensor, *, op: str, incompatible_shape_error: bool) -> Tensor:
    """With the attr off, shapes that do not broadcast give a scalar. If only a run shows that, the model fails."""
    if not incompatible_shape_error and _never_broadcast(x, y):
        return b.constant(op == "NotEqual")
    if x.dtype is dtypes.uint64:
        x, y = x.cast(dtypes.int64), y.cast(dtypes.int64)
    return x.equals(y) if op == "Equal" else ~x.equals(y)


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
