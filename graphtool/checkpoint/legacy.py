"""The V1 format: each file is a table whose first record lists its slices, and whose others hold them as messages."""

from collections.abc import Iterator, Mapping
from functools import partial
from math import prod
from pathlib import Path

from graphtool import proto
from graphtool.checkpoint.entries import Entry, Piece, add_entry, stored_shape, stored_slices
from graphtool.checkpoint.files import StoredFile
from graphtool.checkpoint.slices import Slice
from graphtool.checkpoint.table import Table, write_table
from graphtool.checkpoint.wire import Damage, parse_record
from graphtool.diagnostics import GraphError
from graphtool.system.atomic import replacing_file
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array, to_bytes
from graphtool.tensors.codec import decode_tensor, encode_tensor
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import shape_to_proto


def add_legacy_entries(file: StoredFile, entries: dict[str, Entry]) -> None:
    """Add what one file lists to the entries of its fellow shards. Raises Damage about that file."""
    for key, entry in _listed(Table(file)):
        if not add_entry(entries, key, entry):
            raise Damage(f"it lists {key!r} as {entry}, which clashes with another shard's {entries[key]}")


def write_legacy(path: Path, entries: Mapping[str, Entry]) -> None:
    """Write one V1 file, as the old Save ops do."""
    contents = proto.SavedTensorSlices(meta={"versions": {"producer": 1}})
    records = []
    for key, entry in entries.items():
        parts = [piece.part.to_proto() for piece in entry.pieces]
        listed = {"name": key, "shape": shape_to_proto(entry.shape), "type": entry.dtype.enum, "slice": parts}
        contents.meta.tensor.add(**listed)
        for piece, part in zip(entry.pieces, parts):
            values = encode_tensor(piece.load(), entry.dtype, listed=True)
            record = proto.SavedTensorSlices(data={"name": key, "slice": part, "data": values})
            records.append((piece.part.table_key(to_bytes(key)), record.SerializeToString()))
    with replacing_file(path) as draft, draft.open("wb") as file:
        write_table(file, [(b"", contents.SerializeToString()), *records])


def _listed(table: Table) -> Iterator[tuple[str, Entry]]:
    contents = parse_record(proto.SavedTensorSlices, table.get(b"") or b"")
    if not contents.HasField("meta"):
        raise Damage("it has no list of tensors; if it is a V2 index, its name must end in '.index'")
    for tensor in contents.meta.tensor:
        dtype, shape = dtypes.from_enum(tensor.type), stored_shape(tensor.shape)
        parts = stored_slices(shape, tensor.slice)
        pieces = tuple(Piece(part, partial(_load, table, tensor.name, dtype, part), table.file) for part in parts)
        yield tensor.name, Entry(dtype, shape, sum(prod(part.shape) for part in parts) * dtype.size, pieces)


def _load(table: Table, key: str, dtype: DType, part: Slice) -> Array:
    record = table.get(part.table_key(to_bytes(key)))
    if record is None:
        raise Damage("the values are listed but not stored")
    tensor = parse_record(proto.SavedTensorSlices, record).data.data
    # A graph's constant may list fewer values than its shape needs; here that is damage.
    stored = sum(len(values) for field, values in tensor.ListFields() if field.name.endswith("_val"))
    if stored != prod(part.shape) * (2 if dtype.is_complex else 1):
        raise Damage("the number of stored values does not match the shape")
    tensor.dtype = dtype.enum
    tensor.tensor_shape.CopyFrom(shape_to_proto(part.shape))
    try:
        return decode_tensor(tensor)
    except GraphError:
        raise Damage(f"values of the type {dtype} cannot be read") from None
