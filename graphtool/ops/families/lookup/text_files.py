"""Filling a table from a vocabulary file."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.context import KernelContext
from graphtool.ops.families.lookup.tables import StaticTable
from graphtool.ops.families.state.handles import Handle, held, no_outputs
from graphtool.ops.families.strings.numbers import parse_numbers
from graphtool.ops.operands import scalar_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array, to_bytes
from graphtool.tensors.dtypes import DType
from graphtool.tensors.limits import check_allocation

_WHOLE_LINE = -2
_LINE_NUMBER = -1


@kernel("InitializeTableFromTextFile", "InitializeTableFromTextFileV2")
def initialize_from_file(
    handle: Handle,
    filename: Array,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int,
    delimiter: str,
    offset: int,
    context: KernelContext,
) -> None:
    table = held(handle, StaticTable)
    if table.is_initialized:
        return
    path = context.allowed_path(scalar_of(filename, "the filename"))
    try:
        check_allocation([path.stat().st_size], 1)
        lines = _lines(path.read_bytes(), vocab_size)
        keys = _column(lines, key_index, to_bytes(delimiter), offset, table.key_dtype)
        table.load(keys, _column(lines, value_index, to_bytes(delimiter), offset, table.value_dtype))
    except OSError as error:
        raise OpError(f"cannot read the vocabulary {str(path)!r}: {error.strerror}") from None
    except OpError as error:
        cause = error.diagnostics[0]
        raise OpError(f"in the vocabulary {str(path)!r}: {cause.message}", hint=cause.hint, code=cause.code) from None


def _lines(content: bytes, vocab_size: int) -> list[bytes]:
    """A byte order mark stays part of the first word, as it did when the model was trained."""
    lines = content.replace(b"\r", b"").splitlines()
    if len(lines) < vocab_size:
        raise OpError(f"vocab_size is {vocab_size}, but there are only {len(lines)} lines")
    lines = lines if vocab_size == -1 else lines[:vocab_size]
    if b"" in lines:
        raise OpError(f"line {lines.index(b'') + 1} is empty")
    return lines


def _column(lines: list[bytes], index: int, delimiter: bytes, offset: int, dtype: DType) -> Array:
    if index == _LINE_NUMBER:
        return np.arange(len(lines), dtype=np.int64) + offset
    fields = lines
    if index != _WHOLE_LINE:
        rows = [line.split(delimiter) for line in lines]
        for number, row in enumerate(rows, 1):
            if len(row) <= index:
                raise OpError(f"line {number} has {len(row)} columns, but at least {index + 1} are needed")
        fields = [row[index] for row in rows]
    return np.array(fields, object) if dtype is dtypes.string else parse_numbers(fields, dtype)


shape_rule("InitializeTableFromTextFile", "InitializeTableFromTextFileV2")(no_outputs)
