"""The weights manifest of a TensorFlow.js model, and the shard files that it names.

A manifest is a list of groups. A group's shards, joined, hold its weights one after another, without padding.
"""

import os
from collections.abc import Iterator
from math import prod
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from graphtool.diagnostics import FileError, listing
from graphtool.formats import foreign, limits
from graphtool.formats.source import read_bytes
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import MAX_ARRAY_RANK

_STORED = {"float32": "<f4", "int32": "<i4", "bool": "u1", "complex64": "<c8", "string": "<u4"}  # A string's length.
_QUANTIZED = {"uint8": "u1", "uint16": "<u2", "float16": "<f2"}
_AGAIN = "download or copy the model again, with all its shards, in binary mode"
_LISTED = 5


class _Weight(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    stored: str  # NumPy's name for an element in the shard.
    scale_and_min: tuple[float, float] | None = None


def malformed(problem: str) -> FileError:
    return FileError("damaged-file", f"the TensorFlow.js model is malformed: {problem}")


def read_weights(manifest: Any, folder: Path | None) -> dict[str, Array]:
    """Return each weight by name, dequantized. Raises FileError for a shard that is missing, unsafe or cut short."""
    if not isinstance(manifest, list) or not all(_is_group(group) for group in manifest):
        raise malformed("`weightsManifest` must be a list of groups, each with `paths` and `weights`")
    groups = [list(map(_weight, group["weights"])) for group in manifest]
    sizes = (prod(each.shape) * np.dtype(_STORED[each.dtype]).itemsize for group in groups for each in group)
    if sum(sizes) > limits.MAX_MESSAGE_BYTES:
        raise _too_large()
    shards = _shard_files([name for group in manifest for name in group["paths"]], folder)
    arrays: dict[str, Array] = {}
    for group, weights in zip(manifest, groups):
        for name, array in _decode_group(weights, {name: read_bytes(shards[name]) for name in group["paths"]}):
            if arrays.setdefault(name, array) is not array:
                raise malformed(f"two weights are named {name!r}")
    return arrays


def _is_group(group: Any) -> bool:
    has_lists = isinstance(group, dict) and all(isinstance(group.get(key), list) for key in ("paths", "weights"))
    return has_lists and all(isinstance(path, str) for path in group["paths"])


def _weight(entry: Any) -> _Weight:
    match entry:
        case {"name": str(name), "dtype": str(dtype), "shape": list(shape)}:
            pass
        case _:
            raise malformed("each weight in `weightsManifest` needs a `name`, a `dtype` and a `shape`")
    is_sizes = all(type(size) in (int, float) and 0 <= size < 2**31 and size % 1 == 0 for size in shape)
    if len(shape) > MAX_ARRAY_RANK or not is_sizes:
        raise malformed(f"the shape of the weight {name!r} is no list of sizes")
    if prod(filter(None, shape)) > limits.MAX_MESSAGE_BYTES:
        raise _too_large()
    if dtype not in _STORED:
        raise malformed(f"the weight {name!r} has the dtype {dtype!r}, which is none of {listing(_STORED)}")
    weight = _Weight(name, dtype, tuple(map(int, shape)), _STORED[dtype])
    match dtype, entry.get("quantization"):
        case _, None:
            return weight
        case "float32", {"dtype": "float16"}:
            return weight._replace(stored=_QUANTIZED["float16"])
        case "float32" | "int32", {"dtype": "uint8" | "uint16" as stored, "scale": scale, "min": least}:
            if all(type(number) in (int, float) and abs(number) < 2.0**128 for number in (scale, least)):
                return weight._replace(stored=_QUANTIZED[stored], scale_and_min=(float(scale), float(least)))
    raise malformed(f"the quantization of {name!r} is neither float16, nor uint8 or uint16 with a `scale` and a `min`")


def _shard_files(names: list[str], folder: Path | None) -> dict[str, Path]:
    if not names:
        return {}
    if folder is None:
        message = "a TensorFlow.js model's weights lie in files beside it, which standard input does not bring"
        raise FileError("missing-file", message, hint="name the model.json itself")
    files = {name: _confined(name, folder) for name in names}
    if len(set(files.values())) < len(names):
        raise malformed("`weightsManifest` names a shard twice")
    if missing := [name for name, file in files.items() if not os.path.isfile(file)]:  # noqa: PTH113
        count = f"{len(missing):,} of the model's {len(files):,} weight files"
        raise FileError("missing-file", f"{count} cannot be found beside it: {listing(missing, _LISTED)}", hint=_AGAIN)
    if sum(file.stat().st_size for file in files.values()) > limits.MAX_MESSAGE_BYTES:
        raise _too_large()
    return files


def _confined(name: str, folder: Path) -> Path:
    if not (PureWindowsPath(name).anchor or "://" in name or "\0" in name):
        real = Path(os.path.realpath(folder / name))
        if real.is_relative_to(folder.resolve()):
            return real
    hint = "put the shards beside model.json under their plain names; `cp -rL` replaces links with their targets"
    raise FileError("unsafe-path", f"the weight file {name!r} lies outside the model's folder", hint=hint)


def _decode_group(weights: list[_Weight], shards: dict[str, bytes]) -> Iterator[tuple[str, Array]]:
    data, position = b"".join(shards.values()), 0
    for weight in weights:
        count = prod(weight.shape)
        end = position + count * np.dtype(weight.stored).itemsize
        if end <= len(data):
            if weight.dtype == "string":
                array, end = _strings(data, position, count)
            else:
                array = _numbers(np.frombuffer(data, weight.stored, count, position), weight)
        if end > len(data):
            raise _wrong_size(shards, f"they are cut short, and end inside the weight {weight.name!r}")
        position = end
        yield weight.name, array.reshape(weight.shape)
    if position < len(data):
        raise _wrong_size(shards, f"they hold {len(data):,} bytes, and its weights take {position:,}")


def _strings(data: bytes, position: int, count: int) -> tuple[Array, int]:
    strings = np.empty(count, object)
    for index in range(count):
        start = position + 4
        position = start + int.from_bytes(data[position:start], "little")
        strings[index] = data[start:position]
    return strings, position


def _numbers(stored: Array, weight: _Weight) -> Array:
    if weight.scale_and_min is None:
        return stored.astype(weight.dtype, copy=False)
    scale, least = weight.scale_and_min
    with np.errstate(all="ignore"):
        values: Array = stored * scale + least  # JavaScript computes in float64, and rounds a half upwards.
        return (np.floor(values + 0.5) if weight.dtype == "int32" else values).astype(weight.dtype)


def _wrong_size(shards: dict[str, bytes], problem: str) -> FileError:
    for name, data in shards.items():
        if other := foreign.text_in_place_of(data):
            return FileError("damaged-file", f"the weight file {name!r} is {other.what}", hint=other.hint)
    sizes = [len(data) for data in shards.values()]
    short = [name for name, data in list(shards.items())[:-1] if len(data) < max(sizes)]  # All but the last are equal.
    message = f"the weight files do not fit the manifest: {problem}; look at {listing(short or shards, _LISTED)}"
    return FileError("damaged-file", message, hint=_AGAIN)


def _too_large() -> FileError:
    return FileError("too-large", "the model's weights take more than 2 GB, the limit for a graph")
