"""Ops that pick slices by index."""

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.rules.array.indices import checked_indices
from graphtool.export.rules.array.sizes import known_axis
from graphtool.export.translation import Translator
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes


def _may_skip_indices(params: Tensor, indices: Tensor, axis: int) -> bool:
    """Whether the slices may be empty while an index is out of range, which TensorFlow then does not notice."""
    size = None if params.dims is None else params.dims[axis]
    if indices.value is not None and (indices.value < (size or 1)).all():
        return False
    return params.dims is None or not all(params.dims[:axis] + params.dims[axis + 1 :])


@onnx_rule("Gather", "GatherV2")
def gather(b: Translator, params: Tensor, indices: Tensor, axis: Tensor | int = 0, *, batch_dims: int = 0) -> Tensor:
    at, indices = known_axis(axis, params.rank), checked_indices(b, indices)
    if _may_skip_indices(params, indices, at):
        is_unread = b.op("Size", params).with_dims(()).equals(0) & (b.shape(params, at) > 0)
        indices = b.op("Where", is_unread, 0, indices)
    if batch_dims < 0:
        batch_dims += len(indices.known_dims())
    if batch_dims == 0:
        return b.op("Gather", params, indices, axis=at)
    rows = b.op("Unsqueeze", indices.cast(dtypes.int64), [-1])
    if at == batch_dims:
        return b.op("GatherND", params, rows, batch_dims=batch_dims)
    # GatherND indexes the axis right after the batch, so the axes in between step aside.
    rank, picked = len(params.known_dims()), len(indices.known_dims())
    if at < batch_dims:
        raise Refusal("its axis is a batch axis")
    batch, between = range(batch_dims), range(picked, picked + at - batch_dims)
    moved = params.transposed([*batch, at, *range(batch_dims, at), *range(at + 1, rank)])
    result = b.op("GatherND", moved, rows, batch_dims=batch_dims)
    after = range(between.stop, between.stop + rank - at - 1)
    return result.transposed([*batch, *between, *range(batch_dims, picked), *after])


def check_policy(bad_indices_policy: str) -> None:
    if bad_indices_policy not in ("", "DEFAULT", "ERROR"):
        raise Refusal("ONNX cannot ignore an index that is out of range")


@onnx_rule("GatherNd")
def gather_nd(b: Translator, params: Tensor, indices: Tensor, *, bad_indices_policy: str = "") -> Tensor:
    check_policy(bad_indices_policy)
    if indices.dims and indices.dims[-1] == 0:  # An empty index picks all of params, but ONNX's checker rejects it.
        return b.op("Expand", params, b.vector(b.shape(indices, range(len(indices.dims) - 1)), b.shape(params)))
    return b.op("GatherND", params, checked_indices(b, indices).cast(dtypes.int64))
