"""NumPy's `.npy` and `.npz` files. Nothing is ever pickled or unpickled."""

import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from graphtool.diagnostics import FileError, GraphError, Location, printable
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import as_dtype
from graphtool.tensors.limits import check_allocation

_DAMAGE = (ValueError, EOFError, RuntimeError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error)


def in_numpy_types(array: Array) -> Array:
    """Return strings as an `S` array, and a type that NumPy lacks as float32 or int8.

    No number changes. A string loses the zero bytes at its end, which NumPy takes for padding.
    """
    if array.dtype == object:
        check_allocation(array.shape, max(map(len, array.flat), default=0))  # Each is padded to the longest.
        return array.astype("S")
    if array.dtype.type.__module__ == "numpy":
        return array
    return array.astype(np.float32 if as_dtype(array.dtype).is_floating else np.int8)


def write_npz(path: str | os.PathLike[str], arrays: Iterable[tuple[str, Array]]) -> None:
    """Write (key, array) pairs as an `.npz` file, in the types of `in_numpy_types`.

    `numpy.savez` would need all the arrays at once, and takes some keys for its own options.
    Raises GraphError for a string that the format would change.
    """
    with zipfile.ZipFile(path, "w") as archive:
        for key, array in arrays:
            if array.dtype == object and any(item.endswith(b"\0") for item in array.flat):
                message = f"{key!r} holds a string that ends in a zero byte, which an .npz file would lose"
                raise GraphError("bad-value", message, hint="leave that tensor out, or have it printed as JSON")
            with archive.open(f"{printable(key)}.npy", "w", force_zip64=True) as member:
                np.save(member, in_numpy_types(array), allow_pickle=False)


def read_npy(path: str | os.PathLike[str]) -> Array:
    """Return the array of an `.npy` file. Raises FileError if it is missing or holds no plain array."""
    with _reading(path, ".npy", "numpy.save"), Path(path).open("rb") as file:
        return _read_array(file)


def read_npz(path: str | os.PathLike[str]) -> dict[str, Array]:
    """Return the arrays of an `.npz` file by key. Raises FileError if it is missing or holds anything else."""
    with _reading(path, ".npz", "numpy.savez"), zipfile.ZipFile(path) as archive:
        arrays = {}
        for name in archive.namelist():
            with archive.open(name) as member:
                arrays[name.removesuffix(".npy")] = _read_array(member)
        return arrays


def _read_array(file: IO[bytes]) -> Array:
    layout = np.lib.format
    read_header = layout.read_array_header_1_0 if layout.read_magic(file) == (1, 0) else layout.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise ValueError("it holds pickled objects, which are never loaded; save strings as `array.astype('S')`")
    check_allocation(shape, dtype.itemsize)
    file.seek(0)
    return layout.read_array(file, allow_pickle=False)


@contextmanager
def _reading(path: str | os.PathLike[str], suffix: str, writer: str) -> Iterator[None]:
    location = Location(file=os.fspath(path))
    try:
        yield
    except OSError as error:
        raise FileError("cannot-read", f"cannot read: {error.strerror or error}", location) from None
    except _DAMAGE as error:
        raise FileError("cannot-read", f"not a usable {suffix} file: {error}", location, f"use {writer}") from None
