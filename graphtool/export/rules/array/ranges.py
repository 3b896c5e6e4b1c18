"""Evenly spaced numbers."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.indices import counting, failing_if, is_never_negative
from graphtool.export.rules.array.sizes import scalar
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


@onnx_rule("Range")
def range_(b: Translator, start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    start, limit, delta = (scalar(b, each) for each in (start, limit, delta))
    if start.value is not None and limit.value is not None and delta.value is not None:
        is_sound = True  # Inference has seen to it.
    else:
        is_sound = start.value == 0 and is_never_negative(limit) and is_never_negative(delta)
    if not is_sound:
        b.skips_check()  # A step away from the limit gives no elements.
    if start.dtype.is_integer:
        return b.op("Range", start, limit, delta)
    # ONNX Runtime works out the length in float64, and adds up the steps, so both would be rounded otherwise.
    length = b.op("Ceil", (limit - start) / delta).cast(dtypes.int64)
    return counting(b, length).cast(start.dtype) * delta + start


@onnx_rule("LinSpace")
def lin_space(b: Translator, start: Tensor, stop: Tensor, num: Tensor) -> Tensor:
    count = num.cast(dtypes.int64)
    steps, last = counting(b, failing_if(b, count < 1, count)), b.op("Max", count - 1, 1)
    points = start + (stop - start) / last.cast(start.dtype) * steps.cast(start.dtype)
    return b.op("Where", steps.equals(last), stop, b.op("Where", steps > 0, points, start))
