"""Results on their way out. Each run of rows is written as a part, and the parts are joined in order."""

from __future__ import annotations

import base64
import csv
import json
import math
import shutil
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from graphtool.diagnostics import GraphError, Location, UsageError, printable
from graphtool.diagnostics.wording import byte_size
from graphtool.scoring.reading.rows import Place
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import current_tensor_limit
from graphtool.tensors.npz import in_numpy_types
from graphtool.tensors.shapes import Shape, format_shape, relax

_FORMULA_STARTS = tuple("=+-@\N{FULLWIDTH EQUALS SIGN}\N{FULLWIDTH PLUS SIGN}\N{FULLWIDTH COMMERCIAL AT}")
_ANY_SHAPE = "a .jsonl file holds rows of any shape, and any bytes"


class Form(NamedTuple):
    """What the rows of one result have in common."""

    dtype: np.dtype[Any]
    shape: Shape


class Part:
    """The results of some rows, kept in memory. Its subclasses write them to files that start with `path`."""

    takes_any_shape = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows = 0
        self.first: Place | None = None
        self.forms: dict[str, Form] = {}
        self.arrays: dict[str, list[Array]] = {}
        self._gathered = 0  # Bytes.

    def add(self, places: list[Place], results: Mapping[str, Array]) -> None:
        self.first = self.first or places[0]
        self.agree({name: Form(array.dtype, array.shape[1:]) for name, array in results.items()}, places[0])
        self._write(places, results)
        self.rows += len(places)

    def agree(self, forms: Mapping[str, Form], place: Place) -> None:
        """Take in the forms of further rows. Raises GraphError if they cannot stand in one array with the others."""
        for name, form in forms.items():
            known = self.forms.setdefault(name, form)
            if known.shape != form.shape:
                if not self.takes_any_shape:
                    shapes = f"{format_shape(form.shape)} here, but {format_shape(known.shape)} for earlier rows"
                    raise place.error(f"output {name!r} has the shape {shapes}", _ANY_SHAPE)
                self.forms[name] = Form(form.dtype, relax(known.shape, form.shape))

    def _write(self, places: list[Place], results: Mapping[str, Array]) -> None:
        self._gathered += sum(map(bytes_of, results.values()))
        if self._gathered > (limit := current_tensor_limit()):
            message = f"the results up to here take more than {byte_size(limit)}, the limit for gathering them"
            hint = "write them to a file, which takes any number of rows; or raise the limit with `tensor_limit`"
            raise GraphError("tensor-too-large", message, Location(file=places[0].file, line=places[0].line), hint)
        for name, array in results.items():
            self.arrays.setdefault(name, []).append(array.copy())  # A view would keep a whole layer's values alive.

    @classmethod
    def join(cls, parts: Sequence[Any], out: Path) -> None:
        """Write the parts, of which none is empty, as one file."""


class NpzPart(Part):
    """An array's header needs its length and its longest string, so its batches wait in a file until all are there."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.stored: dict[str, np.dtype[Any]] = {}

    def _write(self, places: list[Place], results: Mapping[str, Array]) -> None:
        for number, (name, array) in enumerate(results.items()):
            for row, item in _strings_in(array):
                if item.endswith(b"\0"):
                    raise places[row].error(f"output {name!r} ends in a zero byte, which .npz would lose", _ANY_SHAPE)
            plain = in_numpy_types(array)
            self.stored[name] = np.promote_types(self.stored.get(name, plain.dtype), plain.dtype)
            with self.path.with_suffix(f".{number}").open("ab") as file:
                np.save(file, plain, allow_pickle=False)

    @classmethod
    def join(cls, parts: Sequence[NpzPart], out: Path) -> None:
        rows = sum(part.rows for part in parts)
        with zipfile.ZipFile(out, "w") as archive:
            for number, (name, form) in enumerate(parts[0].forms.items()):
                dtype = max((part.stored[name] for part in parts), key=lambda each: each.itemsize)
                header = {"descr": dtype.str, "fortran_order": False, "shape": (rows, *(form.shape or ()))}
                with archive.open(f"{printable(name)}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array_header_1_0(member, header)
                    for part in parts:
                        with (path := part.path.with_suffix(f".{number}")).open("rb") as file:
                            while file.peek(1):
                                member.write(np.load(file).astype(dtype, copy=False).tobytes())
                        path.unlink()


class CsvPart(Part):
    delimiter = ","

    def _write(self, places: list[Place], results: Mapping[str, Array]) -> None:
        cells = [_cells(name, _real(array), places) for name, array in results.items()]
        with self.path.open("a", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=self.delimiter).writerows(np.concatenate(cells, axis=1).tolist())

    @classmethod
    def join(cls, parts: Sequence[CsvPart], out: Path) -> None:
        names = [
            as_text(printable(name) + "".join(f"[{each}]" for each in index))
            for name, (dtype, shape) in parts[0].forms.items()
            for index in np.ndindex(*(size or 0 for size in shape or ()), *([2] if dtype.kind == "c" else []))
        ]
        with out.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=cls.delimiter).writerow(names)
        _append(parts, out)


class TsvPart(CsvPart):
    delimiter = "\t"


class JsonLinesPart(Part):
    takes_any_shape = True

    def _write(self, places: list[Place], results: Mapping[str, Array]) -> None:
        rows = zip(*(_json_values(_real(array)) for array in results.values()))
        with self.path.open("a", encoding="utf-8", newline="") as file:
            file.writelines(f"{json.dumps(dict(zip(results, row)))}\n" for row in rows)

    @classmethod
    def join(cls, parts: Sequence[JsonLinesPart], out: Path) -> None:
        _append(parts, out)


_BY_SUFFIX = {".npz": NpzPart, ".csv": CsvPart, ".tsv": TsvPart, ".jsonl": JsonLinesPart, ".ndjson": JsonLinesPart}


def part_type(out: str | None) -> type[Part]:
    """Return the kind of part that the output's name asks for."""
    if out is None:
        return Part
    if (suffix := Path(out).suffix.lower()) not in _BY_SUFFIX:
        raise UsageError("unknown-format", f"the results of records go to .npz, .csv, .tsv or .jsonl, not to {out!r}")
    return _BY_SUFFIX[suffix]


def as_text(text: str) -> str:
    """Return a cell with an apostrophe in front if a spreadsheet would take it for a formula."""
    return f"'{text}" if text.startswith(("\t", "\r")) or text.lstrip().startswith(_FORMULA_STARTS) else text


def _append(parts: Sequence[Part], out: Path) -> None:
    with out.open("ab") as file:
        for part in parts:
            with part.path.open("rb") as source:
                shutil.copyfileobj(source, file)
            part.path.unlink()


def bytes_of(array: Array) -> int:
    return array.nbytes + (sum(map(len, array.flat)) if array.dtype == object else 0)


def _strings_in(array: Array) -> Iterator[tuple[int, bytes]]:
    if array.dtype == object:
        rows = array.reshape(len(array), array[0, ...].size).tolist()
        yield from ((row, item) for row, items in enumerate(rows) for item in items)


def _real(array: Array) -> Array:
    """Return numbers in a type of NumPy's, and complex ones as pairs."""
    array = array if array.dtype == object else in_numpy_types(array)
    return np.stack([array.real, array.imag], axis=-1) if array.dtype.kind == "c" else array


def _cells(name: str, array: Array, places: list[Place]) -> Array:
    """Return a row of texts for each row. A float gets the fewest digits that give it back."""
    shape = len(array), array[0, ...].size
    if array.dtype != object:
        return array.astype(str).astype(object).reshape(shape)
    texts = []
    for row, item in _strings_in(array):
        try:
            texts.append(as_text(item.decode()))
        except UnicodeDecodeError:
            raise places[row].error(f"{name!r} holds bytes that are no UTF-8 text, as CSV needs", _ANY_SHAPE) from None
    return np.array(texts, object).reshape(shape)


def _json_values(array: Array) -> Any:
    if array.dtype.kind == "f":
        array = array.astype(str).astype(np.float64)  # 0.1, not 0.10000000149011612.
    if array.dtype == object or not np.isfinite(array).all():
        with np.errstate(invalid="ignore"):
            array = np.frompyfunc(_json_value, 1, 1)(array)
    return array.tolist()


def _json_value(value: bytes | float) -> Any:
    if not isinstance(value, bytes):
        return value if math.isfinite(value) else json.dumps(value)  # JSON has no NaN, so it is the string "NaN".
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"b64": base64.b64encode(value).decode()}
