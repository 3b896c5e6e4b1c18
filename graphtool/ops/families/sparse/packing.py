"""Ops that pack sparse tensors into strings, variants or handles, so that queues and batches can carry them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from graphtool import proto
from graphtool.diagnostics import OpError
from graphtool.ops.context import KernelContext
from graphtool.ops.facts import Fact
from graphtool.ops.families.parsing.binary import serialize_tensor
from graphtool.ops.families.sparse._tensor import Sparse, SparseShapes, count_and_rank, sparse_shapes
from graphtool.ops.families.state.handles import DEFAULT_CONTAINER
from graphtool.ops.operands import check_indices, vector_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.codec import decode_tensor
from graphtool.tensors.dtypes import DType
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, format_shape, merge_dim

_PARTS = 3
_BYTES_PER_EXAMPLE = 512  # About what the three arrays of an empty example take.


def _examples(batch: Sparse) -> list[Sparse]:
    """Return the slices along the first axis."""
    if len(batch.shape) < 2:
        raise OpError(f"a batch of sparse tensors must be at least rank 2 but is rank {len(batch.shape)}")
    check_indices(batch.indices[:, 0], batch.sizes[0], "the rows of indices")
    batch.check_order()
    check_allocation(batch.sizes[:1], _BYTES_PER_EXAMPLE)
    ends = np.searchsorted(batch.indices[:, 0], np.arange(batch.sizes[0] + 1))
    return [Sparse(batch.indices[a:b, 1:], batch.values[a:b], batch.shape[1:]) for a, b in pairwise(ends)]


def _batched(examples: Sequence[Sparse], batch_shape: tuple[int, ...], dtype: DType) -> Sparse:
    if not examples:
        raise OpError("expected at least one sparse tensor, but the batch is empty")
    for example in examples:
        merge_dim(len(examples[0].shape), len(example.shape), "the ranks of all sparse tensors in a batch")
        if example.values.dtype != dtype.numpy:
            raise OpError(f"expected sparse values of type {dtype}, but found {dtypes.as_dtype(example.values.dtype)}")
    indices, values, shapes = zip(*examples)
    owners = np.repeat(np.argwhere(np.ones(batch_shape, bool)), list(map(len, values)), axis=0)
    shape = np.array([*batch_shape, *np.max(shapes, axis=0)], np.int64)
    return Sparse(np.hstack([owners, np.concatenate(indices)]), np.concatenate(values), shape)


def _packed(examples: Sequence[Sparse], value_type: DType, out_type: DType) -> Array:
    packed = np.empty((len(examples), _PARTS), object)
    for row, example in enumerate(examples):
        for column, (part, dtype) in enumerate(zip(example, (dtypes.int64, value_type, dtypes.int64))):
            is_text = out_type is dtypes.string
            packed[row, column] = serialize_tensor(part, T=dtype) if is_text else _Part(part)
    return packed


@dataclass
class _Part:
    """One of a sparse tensor's three arrays, as the content of a variant."""

    array: Array


def _unpacked(item: Any) -> Array:
    if isinstance(item, _Part):
        return item.array
    try:
        return decode_tensor(proto.TensorProto.FromString(item))
    except (DecodeError, TypeError):
        raise OpError("an element is not a serialized part of a sparse tensor") from None


@kernel("SerializeSparse")
def serialize(*parts: Array, T: DType, out_type: DType) -> Array:
    return _packed([Sparse.of(*parts)], T, out_type).ravel()


@kernel("SerializeManySparse")
def serialize_many(*parts: Array, T: DType, out_type: DType) -> Array:
    return _packed(_examples(Sparse.of(*parts)), T, out_type)


@shape_rule("SerializeSparse", "SerializeManySparse", "AddSparseToTensorsMap", "AddManySparseToTensorsMap")
def pack_shape(indices: Fact, values: Fact, shape: Fact, *, op: str) -> Shape:
    count_and_rank(indices, values, shape)
    batch = (shape.as_shape() or (None,))[:1] if "Many" in op else ()
    return (*batch, _PARTS) if op.startswith("Serialize") else batch


@kernel("DeserializeSparse", "DeserializeManySparse")
def deserialize(packed: Array, *, dtype: DType) -> Sparse:
    if packed.shape[-1:] != (_PARTS,):
        raise OpError(f"serialized sparse tensors must have a last size of 3, but found {format_shape(packed.shape)}")
    examples = [Sparse.of(*map(_unpacked, row)) for row in packed.reshape(-1, _PARTS)]
    return _batched(examples, packed.shape[:-1], dtype)


@shape_rule("DeserializeSparse", "DeserializeManySparse", "TakeManySparseFromTensorsMap")
def unpack_shape(_packed: Fact) -> SparseShapes:
    return sparse_shapes(None, None)


@dataclass
class _TensorsMap:
    """Sparse tensors that wait, each under a handle, until they are taken."""

    waiting: dict[int, Sparse] = field(default_factory=dict)
    handles: "count[int]" = field(default_factory=count)


def _tensors_map(context: KernelContext, container: str, shared_name: str) -> _TensorsMap:
    key = ("sparse tensors", container or DEFAULT_CONTAINER, shared_name or context.node_name)
    found: _TensorsMap = context.resources.setdefault(key, _TensorsMap())
    return found


@kernel("AddSparseToTensorsMap", "AddManySparseToTensorsMap")
def add_to_map(*parts: Array, op: str, context: KernelContext, container: str, shared_name: str) -> Array:
    store, tensor = _tensors_map(context, container, shared_name), Sparse.of(*[part.copy() for part in parts])
    added = {next(store.handles): example for example in (_examples(tensor) if "Many" in op else [tensor])}
    store.waiting |= added
    return np.array(list(added), np.int64).reshape(-1 if "Many" in op else ())


@kernel("TakeManySparseFromTensorsMap")
def take_from_map(handles: Array, *, context: KernelContext, dtype: DType, container: str, shared_name: str) -> Sparse:
    waiting = _tensors_map(context, container, shared_name).waiting
    try:
        examples = [waiting.pop(handle) for handle in vector_of(handles, "sparse_handles")]
    except KeyError as error:
        raise OpError(f"no sparse tensor has the handle {error} in the map {shared_name!r}") from None
    return _batched(examples, handles.shape, dtype)
