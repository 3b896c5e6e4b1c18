"""Soft non-max suppression, which ONNX lacks, as a loop that keeps one box in each iteration."""

import numpy as np

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.indices import counting
from graphtool.export.rules.array.sizes import size_of
from graphtool.export.translation import Translator
from graphtool.ops.facts import Fact
from graphtool.tensors import dtypes

_FLAG, _FLOATS = Fact((), dtype=dtypes.bool_), Fact((None,), dtype=dtypes.float32)


def _area(b: Translator, lows: Tensor, highs: Tensor) -> Tensor:
    sides = b.op("Max", highs - lows, 0)
    return b.op("Gather", sides, 0) * b.op("Gather", sides, 1)


def _any_left(b: Translator, ranks: Tensor) -> Tensor:
    return b.op("ReduceSum", (ranks > -np.inf).cast(dtypes.int64), keepdims=0).with_dims(()) > 0


def selected_softly(
    b: Translator, boxes: Tensor, scores: Tensor, limit: Tensor, floor: Tensor, sigma: Tensor
) -> list[Tensor]:
    """Return the boxes that are kept, and their lowered scores. A box that is kept or dropped has the rank -inf.

    An overlap raises a negative score, but TensorFlow only sees that once the box has come up by its old one.
    """
    corners = b.ops("Split", boxes.cast(dtypes.float32).transposed([1, 0]), [2, 2], axis=0, count=2)
    lows, highs, floor = b.op("Min", *corners), b.op("Max", *corners), floor.cast(dtypes.float32)
    areas, numbers, rate = _area(b, lows, highs), counting(b, size_of(b, scores, 0)), -0.5 / sigma
    ranks = b.op("Where", scores > floor, scores, -np.inf)
    starts = [b.value_of(each) for each in (limit.cast(dtypes.int64), _any_left(b, ranks), scores, ranks)]
    with b.within() as body:
        facts = Fact((), dtype=dtypes.int64), _FLAG, _FLOATS, _FLOATS
        _, _, scores, ranks = (b.add_input(b.unique_name(f"{b.prefix}/carried"), fact) for fact in facts)
        best = b.op("ArgMax", ranks, axis=0, keepdims=1).with_dims((1,))
        low, high = (b.op("Gather", each, best, axis=1) for each in (lows, highs))
        shared = _area(b, b.op("Max", lows, low), b.op("Min", highs, high))
        overlaps = b.op("Where", shared > 0, shared / (areas + b.op("Gather", areas, best) - shared), 0)
        lowered = scores * b.op("Exp", rate * overlaps * overlaps)
        ranks = b.op("Min", ranks, lowered)
        ranks = b.op("Where", (ranks > floor) & ~numbers.equals(best), ranks, -np.inf)
        carried = (each.with_dims((None,)) for each in (lowered, ranks))
        for result in (_any_left(b, ranks), *carried, best, b.op("Gather", scores, best).with_dims((1,))):
            b.add_output(b.unique_name(f"{b.prefix}/next"), result)
    values = b.emit("Loop", starts, 4, {"body": body})[2:]
    columns = (b.wrapped(x, Fact((None, 1), dtype=dtype)) for x, dtype in zip(values, (dtypes.int64, dtypes.float32)))
    return [b.op("Reshape", each, [-1]) for each in columns]
