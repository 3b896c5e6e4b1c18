"""The convolutions into which `optimize_for_inference` folds a mirrored border, and a resize before that."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.pad import mirror_pad
from graphtool.export.rules.image.resize import resize_bilinear
from graphtool.export.rules.nn.convolution import convolved
from graphtool.export.translation import Translator
from graphtool.ops.families.nn.windows import Sliding, takes_sliding
from graphtool.ops.registry import onnx_rule


def _pad_and_convolve(
    b: Translator, images: Tensor, paddings: Tensor, filters: Tensor, mode: str, sliding: Sliding
) -> Tensor:
    widths = [None] * 4 if paddings.value is None else paddings.value.sum(1).tolist()
    sizes = images.transposed(range(4)).known_dims()
    dims = tuple(None if size is None or width is None else size + width for size, width in zip(sizes, widths))
    return convolved(b, mirror_pad(b, images, paddings, mode=mode).with_dims(dims), filters, sliding, 1)


@onnx_rule("FusedPadConv2D")
@takes_sliding
def pad_and_convolve(
    b: Translator, images: Tensor, paddings: Tensor, filters: Tensor, *, mode: str, sliding: Sliding
) -> Tensor:
    return _pad_and_convolve(b, images, paddings, filters, mode, sliding)


@onnx_rule("FusedResizeAndPadConv2D")
@takes_sliding
def resize_pad_and_convolve(
    b: Translator,
    images: Tensor,
    size: Tensor,
    paddings: Tensor,
    filters: Tensor,
    *,
    resize_align_corners: bool,
    mode: str,
    sliding: Sliding,
) -> Tensor:
    resized = resize_bilinear(b, images, size, align_corners=resize_align_corners, half_pixel_centers=False)
    resized = resized.with_dims((None, *(size.fact.entries() or (None, None)), None))
    return _pad_and_convolve(b, resized.cast(images.dtype), paddings, filters, mode, sliding)
