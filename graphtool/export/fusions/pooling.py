"""A mean over whole images, as the op that runtimes keep in the layout of the convolutions around it."""

from graphtool.export.building.tensors import Tensor, inverse
from graphtool.export.fusions import fusion
from graphtool.export.translation import Translator
from graphtool.matching.matcher import Match


@fusion("Mean")
def global_average(b: Translator, match: Match) -> Tensor | None:
    x, axes = map(b.tensor, match.root.inputs)
    rank = len(x.known_dims())
    order = x.permutation or tuple(range(rank))
    if rank < 4 or not x.dtype.is_floating or order[0] != 0:
        return None
    images, spatial = x.transposed(inverse(order)), list(range(2, rank))
    averaged = sorted(order[axis % rank] for axis in axes.known_value("axes").ravel().tolist())
    if averaged != spatial or not all(images.known_dims()[1:]):
        return None
    means = b.op("GlobalAveragePool", images).with_dims((*images.known_dims()[:2], *[1] * len(spatial)))
    return means.transposed(order) if match.root.signature.attrs["keep_dims"] else b.op("Squeeze", means, spatial)
