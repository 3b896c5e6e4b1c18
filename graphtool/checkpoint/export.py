"""A checkpoint's tensors in the files of other tools."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from graphtool.checkpoint.objects import OBJECT_GRAPH_KEY
from graphtool.checkpoint.reader import Checkpoint
from graphtool.diagnostics import Diagnostic, GraphError, Severity, UsageError, listing, printable
from graphtool.system.atomic import replacing_file
from graphtool.system.extras import needs_extra
from graphtool.system.progress import tracked
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType
from graphtool.tensors.npz import in_numpy_types, write_npz

_SAFETENSORS_HEADER_KEY = "__metadata__"
_SAFETENSORS_TYPES = {
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64", "complex64"),
}


class _Format(NamedTuple):
    holds: Callable[[DType], bool]
    write: Callable[[Checkpoint, list[str], Path], None]


def export_checkpoint(checkpoint: Checkpoint, path: str | os.PathLike[str]) -> list[Diagnostic]:
    """Write the tensors by key as `.npz` or `.safetensors`, and return a warning about any that it cannot hold.

    A float type that the format lacks becomes float32, and such an integer type int8; neither changes a value. The
    object graph is no tensor of the model, and is left out.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in _FORMATS:
        raise UsageError("unknown-format", f"{os.fspath(path)!r} must end in {' or '.join(_FORMATS)}")
    holds, write = _FORMATS[suffix]
    entries = {key: entry for key, entry in checkpoint.entries.items() if key != OBJECT_GRAPH_KEY}
    keys = [key for key, entry in entries.items() if holds(entry.dtype)]
    if len(spellings := {printable(key): key for key in keys}) < len(keys):
        twin = next(key for key in keys if spellings[printable(key)] != key)
        raise GraphError("duplicate-name", f"two keys would both be written as {printable(twin)!r}")
    with checkpoint.all_damage_named(keys), replacing_file(path) as draft:
        write(checkpoint, keys, draft)
    left_out = {key: str(entry.dtype) for key, entry in entries.items() if not holds(entry.dtype)}
    if not left_out:
        return []
    message = (
        f"{suffix} cannot hold {' or '.join(sorted(set(left_out.values())))} values; left out: {listing(left_out)}"
    )
    return [Diagnostic("not-saved", message, severity=Severity.WARNING)]


def _write_npz(checkpoint: Checkpoint, keys: list[str], path: Path) -> None:
    write_npz(path, ((key, checkpoint[key]) for key in tracked(keys, "exporting tensors")))


def _write_safetensors(checkpoint: Checkpoint, keys: list[str], path: Path) -> None:
    with needs_extra("safetensors", "writing a .safetensors file"):
        from safetensors import SafetensorError
        from safetensors.numpy import save_file

    if _SAFETENSORS_HEADER_KEY in keys:
        hint = "give it another key with `graphtool checkpoint rename`, or export to .npz"
        raise GraphError(
            "illegal-name", f".safetensors keeps the key {_SAFETENSORS_HEADER_KEY!r} for itself", hint=hint
        )
    arrays = {}
    for key in tracked(keys, "exporting tensors"):
        dtype, array = checkpoint.entries[key].dtype, checkpoint[key]
        arrays[printable(key)] = array if dtype.name in _SAFETENSORS_TYPES else in_numpy_types(array)
    try:
        save_file(arrays, path)
    except SafetensorError as error:
        raise OSError(str(error)) from error


_FORMATS = {
    ".npz": _Format(lambda dtype: dtype.size > 0 or dtype is dtypes.string, _write_npz),
    ".safetensors": _Format(lambda dtype: dtype.size > 0 and dtype is not dtypes.complex128, _write_safetensors),
}
