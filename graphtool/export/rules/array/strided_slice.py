"""Python-style indexing: StridedSlice, its gradient and its update."""

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.fill import fill, zero
from graphtool.export.rules.array.indices import flat_positions
from graphtool.export.rules.array.sizes import LAST, Size, as_tensor, entry, fact_of, reshaped, size_of
from graphtool.export.rules.array.split import Cut, sliced
from graphtool.export.translation import Translator
from graphtool.ops.families.array.strided_slice import Masks, known_index, with_masks
from graphtool.ops.registry import onnx_rule


def _cut(b: Translator, x: Tensor, axis: int, start: Size | None, stop: Size | None, step: Size) -> Cut:
    """Return a Python slice as ONNX reads it."""
    if isinstance(step, int) and step > 0:
        return axis, 0 if start is None else start, LAST if stop is None else stop, step
    is_backward = as_tensor(b, step) < 0
    size = size_of(b, x, axis)
    if stop is None:
        stop = b.op("Where", is_backward, -LAST, LAST)
    elif isinstance(stop, Tensor) or stop >= 2**31 - 1:  # ONNX Runtime reads the greatest integers as "to the end".
        stop = b.op("Min", as_tensor(b, stop), size)
    if start is None:
        start = b.op("Where", is_backward, -1, 0)
    elif isinstance(start, Tensor) or start < -1:  # Backward from before the first element, ONNX would take that one.
        stop = b.op("Where", is_backward & (as_tensor(b, start) < -size), 0, as_tensor(b, stop))
    return axis, start, stop, step


def _indexed(b: Translator, x: Tensor, begin: Tensor, end: Tensor, strides: Tensor, masks: Masks) -> Tensor:
    if (index := known_index(fact_of(begin), fact_of(end), fact_of(strides), masks)) is None:
        raise Refusal("the number of axes that it indexes is unknown")
    # Axes after the ellipsis are counted from the end, so the rank need not be known.
    taken = [at for at, item in enumerate(index) if item is not None]
    given = [at for at, item in enumerate(index) if item is None or item is ... or isinstance(item, slice)]
    ellipsis = index.index(...)

    def axis_among(items: list[int], at: int) -> int:
        return items.index(at) - (len(items) if at > ellipsis else 0)

    cuts, picks = [], []
    for at in taken:
        item, axis = index[at], axis_among(taken, at)
        if at not in given:
            picks.append((axis, entry(b, begin, at)))
        elif isinstance(item, slice) and item not in (slice(None, None, 1), slice(0, None, 1)):
            start = None if item.start is None else entry(b, begin, at)
            stop = None if item.stop is None else entry(b, end, at)
            cuts.append(_cut(b, x, axis % x.rank if x.rank else axis, start, stop, entry(b, strides, at)))
    x = sliced(b, x, cuts)
    # The innermost come first, so that the others keep their numbers.
    for axis, position in sorted(picks, key=lambda pick: -abs(pick[0])):
        at = axis % x.rank if x.rank else axis
        x = b.op("Gather", x, position, axis=at).with_dims(x.dims and x.dims[:at] + x.dims[at + 1 :])
    new_axes = [axis_among(given, at) for at in given if index[at] is None]
    return b.op("Unsqueeze", x, new_axes) if new_axes else x


onnx_rule("StridedSlice")(with_masks(_indexed))


def _assigned(b: Translator, x: Tensor, bounds: tuple[Tensor, Tensor, Tensor], value: Tensor, masks: Masks) -> Tensor:
    """Return `x` with a slice replaced. The same slice of its elements' positions says where they are."""
    places = _indexed(b, flat_positions(b, b.shape(x)).with_dims(x.dims), *bounds, masks)
    flat = (b.op("Reshape", each, [-1]) for each in (x, places, b.op("Expand", value, b.shape(places))))
    return reshaped(b, b.op("ScatterElements", *flat), b.shape(x))


@onnx_rule("TensorStridedSliceUpdate")
@with_masks
def strided_slice_update(
    b: Translator, x: Tensor, begin: Tensor, end: Tensor, strides: Tensor, value: Tensor, masks: Masks
) -> Tensor:
    return _assigned(b, x, (begin, end, strides), value, masks)


@onnx_rule("StridedSliceGrad")
@with_masks
def strided_slice_grad(
    b: Translator, shape: Tensor, begin: Tensor, end: Tensor, strides: Tensor, dy: Tensor, masks: Masks
) -> Tensor:
    zeros = fill(b, shape, zero(b, dy.dtype)).with_dims(fact_of(shape).as_shape())
    return _assigned(b, zeros, (begin, end, strides), dy, masks)
