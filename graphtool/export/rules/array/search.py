"""Ops that find elements: the true ones, the distinct ones, those missing from another list."""

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.indices import counting
from graphtool.export.rules.array.sizes import LAST, count_of, known_axis, reshaped, size_of
from graphtool.export.rules.array.split import sliced
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


@onnx_rule("Where")
def where(b: Translator, condition: Tensor) -> Tensor:
    return b.op("NonZero", condition.cast(dtypes.bool_)).transposed([1, 0])


def _equality_codes(b: Translator, x: Tensor) -> Tensor:
    """Return an integer for each element of a vector, the same for equal ones. No NaN equals another."""
    if x.dtype is not dtypes.string and not x.dtype.is_floating:
        return x.cast(dtypes.int64)
    if x.dtype is dtypes.string:
        return b.ops("Unique", x, count=3)[2].with_dims((None,))
    is_nan = b.op("IsNaN", x)  # One NaN would derail ONNX Runtime's search.
    codes = b.ops("Unique", b.op("Where", is_nan, 0, x), count=3)[2].with_dims((None,))
    return b.op("Where", is_nan, -1 - counting(b, count_of(b, x)), codes)


@onnx_rule("Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2")
def unique(b: Translator, x: Tensor, axes: Tensor | None = None, *, op: str) -> list[Tensor]:
    if axes is None or axes.dims == (0,) or x.rank == 1:
        axis, found = 0, b.ops("Unique", _equality_codes(b, x), count=4, sorted=0)
    else:
        axis = known_axis(axes, len(x.known_dims()))
        if not all(x.known_dims()[:axis] + x.known_dims()[axis + 1 :]):
            raise Refusal("its slices may be empty; give the model's inputs a shape")
        codes = reshaped(b, _equality_codes(b, reshaped(b, x, [-1])), b.shape(x))
        found = b.ops("Unique", codes, count=4, sorted=0, axis=axis)
    _, firsts, inverse, counts = found
    return [b.op("Gather", x, firsts, axis=axis), inverse, *[counts] * ("Counts" in op)]


@onnx_rule("ListDiff")
def list_diff(b: Translator, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """With `y` put in front, an element is missing from it if it first appears later."""
    _, firsts, inverse, _ = b.ops("Unique", _equality_codes(b, b.op("Concat", y, x, axis=0)), count=4, sorted=0)
    skipped = size_of(b, y, 0)
    is_kept = b.op("Gather", firsts, sliced(b, inverse, [(0, skipped, LAST, 1)])) >= skipped
    kept = b.op("Squeeze", b.op("NonZero", is_kept), [0])
    return b.op("Gather", x, kept), kept
