"""Reductions of the rows that share a segment id: sorted, unsorted, and sparse, which gathers the rows first."""

from typing import Any

import numpy as np

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.fill import fill, filled_rows, zero
from graphtool.export.rules.array.gather import gather
from graphtool.export.rules.array.indices import failing_if
from graphtool.export.rules.array.scatter import combine_rows, merge_leading
from graphtool.export.rules.array.select import select_v2
from graphtool.export.rules.array.sizes import LAST, Size, along_axis, as_size, rank_of
from graphtool.export.rules.array.split import sliced
from graphtool.export.translation import Translator
from graphtool.ops.families.reduce._identities import finite_range, value_range
from graphtool.ops.registry import onnx_rule

_REDUCTIONS = {"Max": "max", "Min": "min", "Prod": "mul", "Sum": "add"}
_SORTED = {f"Segment{kind}": kind for kind in (*_REDUCTIONS, "Mean")}
_UNSORTED = {name: kind for kind in _REDUCTIONS for name in (f"UnsortedSegment{kind}", f"Segment{kind}V2")}
_SPARSE = {f"SparseSegment{kind}{end}": kind for kind in ("Mean", "SqrtN", "Sum") for end in ("", "WithNumSegments")}


def _combined(b: Translator, rows: Tensor, ids: Tensor, count: Size, kind: str, extremes: tuple[Any, Any]) -> Tensor:
    start = b.constant({"Max": extremes[0], "Min": extremes[1], "Prod": 1}.get(kind, 0), rows.dtype)
    return combine_rows(b, filled_rows(b, count, rows, start), ids, rows, _REDUCTIONS.get(kind, "add"))


def _sorted_segments(b: Translator, rows: Tensor, ids: Tensor, count: Size | None, kind: str) -> Tensor:
    ids = b.vector(ids)
    chain = b.vector(0, ids)  # It must never fall, which also rules out a negative id.
    ids = failing_if(b, sliced(b, chain, [(0, 0, -1, 1)]) > ids, ids).with_dims((None,))
    if count is None:
        count = b.op("Gather", b.vector(-1, ids), -1).with_dims(()) + 1
    result = _combined(b, rows, ids, count, kind, value_range(np.zeros(0, rows.dtype.numpy)))
    if kind in ("Sum", "Prod"):
        return result
    ones = fill(b, b.shape(ids), b.constant(1)).with_dims((None,))
    sizes = along_axis(b, _combined(b, ones, ids, count, "Sum", (0, 0)), 0, rank_of(b, rows))
    if kind in ("Max", "Min"):
        return select_v2(b, sizes > 0, result, zero(b, rows.dtype))
    divisor = b.op("Max", sizes, 1).cast(rows.dtype)
    return result / (b.op("Sqrt", divisor) if kind == "SqrtN" else divisor)


@onnx_rule(*_SORTED)
def sorted_segments(b: Translator, data: Tensor, ids: Tensor, *, op: str) -> Tensor:
    return _sorted_segments(b, data, ids, None, _SORTED[op])


@onnx_rule(*_SPARSE)
def sparse_segments(
    b: Translator, data: Tensor, indices: Tensor, ids: Tensor, count: Tensor | None = None, *, op: str
) -> Tensor:
    rows = gather(b, data, indices).with_dims(data.dims and (None, *data.dims[1:]))
    return _sorted_segments(b, rows, ids, None if count is None else as_size(b, count), _SPARSE[op])


@onnx_rule(*_UNSORTED)
def unsorted_segments(b: Translator, data: Tensor, ids: Tensor, num_segments: Tensor, *, op: str) -> Tensor:
    """A negative id drops its row: it goes to an extra segment in front."""
    rows, targets = merge_leading(b, data, rank_of(b, ids)), b.op("Max", b.vector(ids), -1) + 1
    extremes = finite_range(np.zeros(0, data.dtype.numpy))
    result = _combined(b, rows, targets, as_size(b, num_segments) + 1, _UNSORTED[op], extremes)
    return sliced(b, result, [(0, 1, LAST, 1)])
