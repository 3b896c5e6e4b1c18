"""Ops that add a border."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.indices import checked_indices
from graphtool.export.rules.array.sizes import as_tensor, entries, scalar, size_of
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule


def _pads(b: Translator, paddings: Tensor) -> Tensor:
    """Return the widths before all axes, and then those after."""
    if paddings.value is None:
        b.skips_check()  # A negative width crops.
    rows = paddings.dims[0] if paddings.dims else None
    return b.vector(paddings.transposed([1, 0])).with_dims((rows and 2 * rows,))


def _adds_nothing(x: Tensor, paddings: Tensor) -> bool:
    return x.rank == 0 or (paddings.value is not None and not paddings.value.any())


@onnx_rule("Pad", "PadV2")
def pad(b: Translator, x: Tensor, paddings: Tensor, value: Tensor | None = None) -> Tensor:
    if _adds_nothing(x, paddings):
        return x
    return b.op("Pad", x, _pads(b, paddings), None if value is None else scalar(b, value))


@onnx_rule("MirrorPad")
def mirror_pad(b: Translator, x: Tensor, paddings: Tensor, *, mode: str) -> Tensor:
    if _adds_nothing(x, paddings):
        return x
    if mode == "REFLECT":
        return b.op("Pad", x, _pads(b, paddings), mode="reflect")
    widths = entries(b, _pads(b, paddings), "paddings")
    rank = len(widths) // 2
    for axis, (before, after) in enumerate(zip(widths[:rank], widths[rank:])):
        if isinstance(before, Tensor) or isinstance(after, Tensor) or before or after:
            size = size_of(b, x, axis)
            places = b.op("Range", as_tensor(b, -before), size + after, 1).with_dims((None,))
            mirrored = b.op("Where", places < 0, -1 - places, b.op("Min", places, 2 * size - 1 - places))
            dims = x.dims and (*x.dims[:axis], None, *x.dims[axis + 1 :])
            x = b.op("Gather", x, checked_indices(b, mirrored), axis=axis).with_dims(dims)
    return x
