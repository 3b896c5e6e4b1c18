"""DecodeCSV. It is stricter than Python's csv module, and works on bytes."""

import re

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.strings.elementwise import strings
from graphtool.ops.families.strings.numbers import parse_numbers
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array, to_bytes
from graphtool.tensors.dtypes import as_dtype
from graphtool.tensors.shapes import Shape


def _field_pattern(delimiter: bytes, use_quotes: bool) -> re.Pattern[bytes]:
    """Match a field and what ends it. Line breaks before a field are skipped."""
    if len(delimiter) != 1:
        raise OpError(f"field_delim must be one character, but is {delimiter!r}")
    end = re.escape(delimiter)
    body = rb'"(?P<quoted>(?:[^"]|"")*+)"|(?P<plain>[^"\r\n%b]*)' if use_quotes else rb"(?P<plain>[^\r\n%b]*)"
    return re.compile(rb"[\r\n]*+(?:%b)(?:%b|\Z)" % (body % end, end))


def _fields(record: bytes, pattern: re.Pattern[bytes], delimiter: bytes, limit: int | None) -> list[bytes]:
    """Return the fields. Those after the first `limit` are not even checked."""
    fields: list[bytes] = []
    position, end = 0, len(record.rstrip(b"\r\n"))
    while position < end and len(fields) != limit:
        match = pattern.match(record, position)
        if match is None:
            rule = "a quoted field must end with its quote, and an unquoted one cannot hold quotes or line breaks"
            raise OpError(f"field {len(fields)} of the record {record[:80]!r} is malformed: {rule}")
        fields.append(match["quoted"].replace(b'""', b'"') if match["plain"] is None else match["plain"])
        position = match.end()
    return [*fields, b""] if record.endswith(delimiter) else fields


def _column(fields: list[bytes], default: Array, missing: bytes, number: int) -> Array:
    if default.size > 1:
        raise OpError(f"there must be at most one default per field, but field {number} has {default.size}")
    column = np.empty(len(fields), default.dtype)
    is_given = np.array([field not in (b"", missing) for field in fields], bool)
    given = strings(fields)[is_given]
    column[is_given] = given if default.dtype == object else parse_numbers(given.tolist(), as_dtype(default.dtype))
    if not is_given.all():
        if not default.size:
            raise OpError(f"field {number} is required but missing in record {is_given.argmin()}")
        column[~is_given] = default.reshape(())
    return column


@kernel("DecodeCSV")
def decode_csv(
    records: Array,
    defaults: list[Array],
    *,
    field_delim: str,
    use_quote_delim: bool,
    na_value: str,
    select_cols: tuple[int, ...],
) -> list[Array]:
    if list(select_cols) != sorted(set(select_cols)) or min(select_cols, default=0) < 0:
        raise OpError(f"select_cols must be strictly increasing indices, but are {list(select_cols)}")
    delimiter, limit = to_bytes(field_delim), select_cols[-1] + 1 if select_cols else None
    pattern = _field_pattern(delimiter, use_quote_delim)
    rows = []
    for number, record in enumerate(records.flat):
        fields = _fields(record, pattern, delimiter, limit)
        rows.append([fields[index] for index in select_cols if index < len(fields)] if select_cols else fields)
        if len(rows[-1]) != len(defaults):
            raise OpError(f"expect {len(defaults)} fields but have {len(rows[-1])} in record {number}")
    return [
        _column([row[number] for row in rows], default, to_bytes(na_value), number).reshape(records.shape)
        for number, default in enumerate(defaults)
    ]


@shape_rule("DecodeCSV")
def decode_csv_shape(records: Fact, defaults: list[Fact]) -> list[Shape]:
    return [records.dims] * len(defaults)
