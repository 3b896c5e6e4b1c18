"""Ops that add a border."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.sizes import scalar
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
