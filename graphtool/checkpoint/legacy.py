"""The V1 format: each file is a table whose first record lists its slices, and whose others hold them as messages."""

from collections.abc import Iterator
from functools import partial
from math import prod
from pathlib import Path

from graphtool import proto
from graphtool.checkpoint.entries import Entry, Piece, stored_shape, stored_slices
from graphtool.checkpoint.slices import Slice
from graphtool.checkpoint.table import Table
from graphtool.checkpoint.wire import Damage, MappedFile, parse_record
from graphtool.diagnostics import GraphError
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array, to_bytes
from graphtool.tensors.codec import decode_tensor
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import shape_to_proto


def add_legacy_entries(path: Path, entries: dict[str, Entry]) -> None:
    """Add what one file lists to the entries of its fellow shards. Raises Damage about that file."""
    for key, entry in _listed(Table(MappedFile(path))):
        known = entries.get(key)
        if known is not None and (known.dtype, known.shape) != (entry.dtype, entry.shape):
            raise Damage(f"it lists {key!r} as {entry}, but another shard as {known}")
        entries[key] = entry if known is None else known._replace(pieces=known.pieces + entry.pieces)


def _listed(table: Table) -> Iterator[tuple[str, Entry]]:
    contents = parse_record(proto.SavedTensorSlices, table.get(b"") or b"")
    if not contents.HasField("meta"):
        raise Damage("it has no list of tensors; if it is a V2 index, its name must end in '.index'")
    for tensor in contents.meta.tensor:
        dtype, shape = dtypes.from_enum(tensor.type), stored_shape(tensor.shape)
        parts = stored_slices(shape, tensor.slice)
        pieces = tuple(Piece(part, partial(_load, table, tensor.name, dtype, part), table.file) for part in parts)
        yield tensor.name, Entry(dtype, shape, prod(shape) * dtype.size, pieces)


def _load(table: Table, key: str, dtype: DType, part: Slice) -> Array:
    record = table.get(part.table_key(to_bytes(key)))
    if record is None:
        raise Damage("the values are listed but not stored")
    tensor = parse_record(proto.SavedTensorSlices, record).data.data
    # A graph's constant may list fewer values than its shape needs; here that is damage.
    stored = sum(len(values) for field, values in tensor.ListFields() if field.name.endswith("_val"))
    if stored != prod(part.shape) * (2 if dtype.is_complex else 1):
        raise Damage("the number of stored values does not match the shape")
    tensor.dtype = dtype.enum  # type: ignore[assignment]
    tensor.tensor_shape.CopyFrom(shape_to_proto(part.shape))
    try:
        return decode_tensor(tensor)
    except GraphError:
        raise Damage(f"values of the type {dtype} cannot be read") from None
