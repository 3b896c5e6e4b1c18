"""A mean over whole images, as the op that runtimes keep in the layout of the convolutions around it."""

from graphtool.export.building.tensors import Tensor, inverse
from graphtool.export.fusions import fusion
from graphtool.export.fusions._polynomials import Mismatch
from graphtool.export.translation import Translator
from graphtool.graph.node import Node
from graphtool.matching.matcher import Match


def _global_average(b: Translator, mean: Node) -> Tensor:
    """Return a Mean's result with all axes kept."""
    x, axes = map(b.tensor, mean.inputs)
    rank = len(x.known_dims())
    order = x.permutation or tuple(range(rank))
    if rank < 4 or not x.dtype.is_floating or order[0] != 0:
        raise Mismatch
    images = x.transposed(inverse(order))
    averaged = sorted(order[axis % rank] for axis in axes.known_value("axes").ravel().tolist())
    if averaged != list(range(2, rank)) or not all(images.known_dims()[1:]):
        raise Mismatch
    dims = (*images.known_dims()[:2], *[1] * len(averaged))
    return b.op("GlobalAveragePool", images).with_dims(dims).transposed(order)


@fusion("Mean")
def global_average(b: Translator, match: Match) -> Tensor:
    means = _global_average(b, match.root)
    if match.root.signature.attrs["keep_dims"]:
        return means
    axes = b.tensor(match.root.inputs[1]).known_value("axes").ravel() % len(means.known_dims())
    return b.op("Squeeze", means, sorted(axes.tolist()))


@fusion("Reshape(Mean, *)")
def squeezed_for_excitation(b: Translator, match: Match) -> Tensor | None:
    """The reshape only brings back the axes that the mean dropped."""
    mean, shape = match.root.inputs
    means, sizes = _global_average(b, mean.node), b.tensor(shape).fact.entries()
    return means if sizes and sizes[1:] == means.known_dims()[1:] else None
