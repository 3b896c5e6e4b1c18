"""Rows of different lengths that lie one after another. All positions are int64."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.indices import counting
from graphtool.export.rules.array.sizes import LAST, Size
from graphtool.export.translation import Translator
from graphtool.tensors import dtypes


def length_of(b: Translator, x: Tensor) -> Tensor:
    return b.shape(x, 0)


def longest(b: Translator, lengths: Tensor) -> Tensor:
    """Return the largest element as a scalar, and 0 if there is none."""
    return b.op("ReduceMax", b.vector(0, lengths), keepdims=0).with_dims(())


def splits_of(b: Translator, lengths: Tensor) -> Tensor:
    """Return where each row starts, and where the last one ends."""
    return b.op("CumSum", b.vector(0, lengths), 0).with_dims((None,))


def lengths_between(b: Translator, splits: Tensor) -> Tensor:
    splits = splits.cast(dtypes.int64)
    return (b.op("Slice", splits, [1], [LAST]) - b.op("Slice", splits, [0], [-1])).with_dims((None,))


def row_lengths(b: Translator, rows: Tensor, count: Size) -> Tensor:
    """Return how often each of `count` rows is named."""
    zeros, ones = b.op("Expand", 0, b.vector(count)), b.op("Expand", 1, b.shape(rows))
    return b.op("ScatterElements", zeros, rows, ones, reduction="add").with_dims((None,))


def rows_and_columns(b: Translator, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Return the row of each element, and its place in that row."""
    splits = splits_of(b, lengths)
    total = b.op("Gather", splits, -1).with_dims(())
    started = b.op("CumSum", row_lengths(b, splits, total + 1), 0)
    rows = (b.op("Slice", started, [0], [-1]) - 1).with_dims((None,))
    return rows, (counting(b, total) - b.op("Gather", splits, rows)).with_dims((None,))


def index_matrix(b: Translator, *coordinates: Tensor) -> Tensor:
    columns = [b.op("Unsqueeze", each, [1]) for each in coordinates]
    return b.op("Concat", *columns, axis=1).with_dims((None, len(columns)))
