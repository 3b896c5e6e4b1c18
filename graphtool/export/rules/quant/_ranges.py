"""The minima and maxima that quantizing ops take. Where they are constants, all that follows from them is folded."""

import numpy as np

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.sizes import scalar
from graphtool.export.translation import Translator


def channel_bounds(b: Translator, x: Tensor, axis: int, *bounds: Tensor) -> list[Tensor]:
    """Return bounds ready to broadcast: one for each slice along `axis`, or with -1 a single one."""
    if axis == -1:
        return [scalar(b, bound) for bound in bounds]
    later = list(range(1, len(x.known_dims()) - axis))
    return [b.op("Unsqueeze", bound, later) if later else bound for bound in bounds]


def check_ordered(b: Translator, low: Tensor, high: Tensor) -> None:
    if low.value is None or high.value is None:
        b.skips_check()
    elif (low.value > high.value).any():
        raise Refusal("the minimum of its range is larger than the maximum")


def clamped(b: Translator, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Where the range is reversed, `low` wins."""
    if low.rank == high.rank == 0 and low.value is not None and high.value is not None and low.value <= high.value:
        return b.op("Clip", x, low, high)
    return b.op("Max", b.op("Min", x, high), low)


def scale_limit(b: Translator, level: int, bound: Tensor) -> Tensor:
    """Return the largest scale at which a bound stays within an extreme level."""
    return b.op("Where", bound * level > 0, level / bound, np.finfo(bound.dtype.numpy).max)
