"""Cells as arrays of the type and shape that a model wants."""

import base64
import binascii
import json
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np

from graphtool.diagnostics import GraphError
from graphtool.scoring.reading.numerals import Numerals
from graphtool.scoring.reading.rows import BadCell, Field, Place, shown
from graphtool.scoring.reading.text import encoded
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array, as_array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, compatible, format_shape

Column = Array | list[Array | None]  # Stacked, if all its rows are there and alike.


def typed_column(field: Field, cells: list[Any], places: list[Place]) -> Column:
    """Return the cells as arrays of the field's dtype and shape. Raises GraphError for the first that is none."""
    if field.dtype is None:
        return _kept_texts(field, cells, places)
    stacked = _stacked(cells, field.dtype)
    if stacked is not None and (shape := fitted(stacked.shape[1:], field.shape)) is not None:
        return stacked.reshape(len(cells), *shape)
    arrays: list[Array | None] = []
    for cell, place in zip(cells, places):
        try:
            arrays.append(_typed_cell(field, field.dtype, cell, place))
        except BadCell as fault:
            raise fault.at(place, ",".join(field.names)) from None
    is_regular = len({None if each is None else each.shape for each in arrays}) == 1 and arrays[0] is not None
    return np.stack([each for each in arrays if each is not None]) if is_regular else arrays


def fitted(found: tuple[int, ...], wanted: Shape) -> tuple[int, ...] | None:
    """Return the shape that a value takes, or None if it does not fit. A flat list is folded where that is clear."""
    if wanted is None or compatible(wanted, found):
        return found
    count, known = prod(found), prod(size for size in wanted if size is not None)
    if len(found) > 1 or not known or (count != known and (wanted.count(None) != 1 or count % known)):
        return None
    return tuple(count // known if size is None else size for size in wanted)


def _typed_cell(field: Field, dtype: DType, cell: Any, place: Place) -> Array | None:
    if cell is None:
        if field.is_required:
            raise BadCell("it has no value", "write nan for a number that is missing" if dtype.is_floating else None)
        return None
    stacked = _stacked([cell], dtype)
    if stacked is None:
        items = _items(cell)
        leaves = [_leaf(item, dtype, place) for item in items.ravel().tolist()]
        stacked = np.array(leaves, dtype.numpy).reshape(1, *items.shape)
    if (shape := fitted(stacked.shape[1:], field.shape)) is None:
        found = f"has the shape {format_shape(stacked.shape[1:])}" if stacked.ndim > 1 else "is one value"
        wanted = f"the shape {format_shape(field.shape)}" if field.shape else "one value"
        hint = "give a list in one cell, or several with `columns=`; `batch=0` says that there is no batch axis"
        raise BadCell(f"it {found}, but the model takes {wanted} for each row", hint)
    return stacked.reshape(shape)


def _stacked(cells: list[Any], dtype: DType) -> Array | None:
    """Return the cells at once, if they are alike and plainly of this type."""
    if dtype is dtypes.string:
        kinds = set(map(type, cells))
        with suppress(UnicodeEncodeError):
            if kinds in ({bytes}, {str}):
                return np.array(cells if bytes in kinds else list(map(str.encode, cells)), object)
        return None
    first = cells[0]
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if isinstance(first, str | bytes):  # NumPy would pad each to the longest.
        return None
    with suppress(ValueError, GraphError):
        given = np.array(cells)
        if given.dtype.kind in "biuf":
            array = as_array(given, dtype)
            if not dtype.is_floating or np.isinf(array).sum() == np.isinf(given).sum():
                return array
    return None


def _items(cell: Any) -> Array:
    with suppress(ValueError):
        items = np.array(cell, object)
        if not any(isinstance(item, list | tuple) for item in items.ravel().tolist()):
            return items
    raise BadCell("its lists differ in length, so it is no tensor")


def _leaf(item: Any, dtype: DType, place: Place) -> Any:
    if dtype is dtypes.string:
        return _string(item)
    number = Numerals(".").cell(item, place, "") if isinstance(item, str) and "," not in item else item
    if not isinstance(number, int | float):
        raise BadCell(f"{'null' if item is None else shown(item)} is not a number")
    if dtype is dtypes.bool_:
        if number not in (0, 1):
            raise BadCell(f"{shown(item)} is none of true, false, 0 and 1")
        return bool(number)
    is_whole = not (dtype.is_floating or dtype.is_complex)
    if is_whole and isinstance(number, float) and not number.is_integer():
        raise BadCell(f"{shown(item)} is not a whole number, as {dtype} needs")
    with suppress(GraphError, OverflowError):
        value = as_array(int(number) if is_whole else float(number), dtype)
        if is_whole or np.isinf(value) == np.isinf(float(number)):
            return value[()]
    raise BadCell(f"{shown(item)} does not fit in {dtype}")


def _string(item: Any) -> bytes:
    """Bytes are written in JSON as TensorFlow Serving takes them: {"b64": "..."}."""
    if isinstance(item, dict) and list(item) == ["b64"] and isinstance(item["b64"], str):
        try:
            return base64.b64decode(item["b64"], validate=True)
        except (binascii.Error, ValueError):
            raise BadCell(f"{shown(item['b64'])} is not Base64") from None
    if not isinstance(item, str | bytes):
        raise BadCell(f"{'null' if item is None else shown(item)} is not a string, which the model takes here")
    return encoded(item) if isinstance(item, str) else item


def _kept_texts(field: Field, cells: list[Any], places: list[Place]) -> Array:
    texts = np.empty(len(cells), object)
    for index, cell in enumerate(cells):
        try:
            is_text = isinstance(cell, str | bytes)
            texts[index] = _string(cell if is_text else "" if cell is None else json.dumps(cell, default=_decoded))
        except BadCell as fault:
            raise fault.at(places[index], field.key) from None
    return texts


def _decoded(data: bytes) -> str:
    return data.decode(errors="backslashreplace")
