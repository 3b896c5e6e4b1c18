"""How two stored tensors differ."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from graphtool import proto
from graphtool.compare.arrays import Mismatch, compare_arrays
from graphtool.diagnostics import GraphError
from graphtool.tensors.arrays import Array
from graphtool.tensors.codec import StoredTensor, decode_tensor
from graphtool.tensors.shapes import element_count, format_shape, shape_to_proto

_SMALL = 2**20  # Elements that are cheap to spell out.


class Tolerance(NamedTuple):
    rtol: float = 0
    atol: float = 0


def stored_mismatch(first: StoredTensor, second: StoredTensor, tolerance: Tolerance) -> Mismatch | None:
    """Compare by value, however each is encoded. NaN equals NaN."""
    old, new = (f"{tensor.dtype} {format_shape(tensor.shape)}" for tensor in (first, second))
    if old != new:
        return Mismatch(f"{old} -> {new}")
    total = element_count(first.shape) or 0
    try:
        before, after = _decoded(first, second, total)
    except GraphError as error:
        return Mismatch(f"the stored values differ ({error.diagnostics[0].message})")
    if first.dtype.is_object:
        differing = np.count_nonzero(before != after)
        mismatch = Mismatch(f"{differing:,} of {before.size:,} values differ") if differing else None
    else:
        mismatch = compare_arrays(after, before, **tolerance._asdict())
    if mismatch and before.size < total:
        return mismatch._replace(description=f"at the start of its {total:,} values, {mismatch.description}")
    return mismatch


def _decoded(first: StoredTensor, second: StoredTensor, total: int) -> list[Array]:
    """Short lists repeat their last value to any length, so of two such only the start is made."""
    enough = max(first.stored_bytes, second.stored_bytes, _SMALL)
    if total <= enough or any(tensor.content or tensor.header.tensor_content for tensor in (first, second)):
        return [decode_tensor(tensor.header, tensor.content) for tensor in (first, second)]
    starts = [proto.TensorProto.FromString(tensor.header.SerializeToString()) for tensor in (first, second)]
    for start in starts:
        start.tensor_shape.CopyFrom(shape_to_proto([enough]))
    return list(map(decode_tensor, starts))
