"""Running sums and products along an axis."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.fill import fill
from graphtool.export.rules.array.sizes import LAST, known_axis
from graphtool.export.rules.array.split import sliced
from graphtool.export.translation import Translator
from graphtool.ops.facts import Fact
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


@onnx_rule("Cumsum")
def cumsum(b: Translator, x: Tensor, axis: Tensor, *, exclusive: bool, reverse: bool) -> Tensor:
    x = x.cast(dtypes.int64) if x.dtype is dtypes.uint64 else x
    return b.op("CumSum", x, axis, exclusive=int(exclusive) or None, reverse=int(reverse) or None)


@onnx_rule("Cumprod")
def cumprod(b: Translator, x: Tensor, axis: Tensor, *, exclusive: bool, reverse: bool) -> Tensor:
    """Scan the slices in order, with a slice of ones in front, since Scan takes no empty sequence."""
    rank = len(x.known_dims())
    at = known_axis(axis, rank)
    if reverse:
        x = sliced(b, x, [(at, -1, -LAST, -1)])
    ones = fill(b, b.shape(x, [each for each in range(rank) if each != at]), b.constant(1, x.dtype))
    steps = b.op("Concat", b.op("Unsqueeze", ones, [at]), x, axis=at)
    inputs, slice_ = [b.value_of(ones), b.value_of(steps)], Fact((None,) * (rank - 1), dtype=x.dtype)
    with b.within() as body:
        before, factor = (b.add_input(b.unique_name(f"{b.prefix}/{name}"), slice_) for name in ("product", "factor"))
        after = before * factor
        for name in ("next", "result"):
            b.add_output(b.unique_name(f"{b.prefix}/{name}"), after)
    attributes = {"body": body, "num_scan_inputs": 1, "scan_input_axes": [at], "scan_output_axes": [at]}
    products = b.wrapped(b.emit("Scan", inputs, 2, attributes)[1], Fact((None,) * rank, dtype=x.dtype))
    result = sliced(b, products, [(at, 0, -1, 1) if exclusive else (at, 1, LAST, 1)])
    return sliced(b, result, [(at, -1, -LAST, -1)]) if reverse else result
