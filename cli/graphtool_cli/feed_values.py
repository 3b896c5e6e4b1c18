"""The VALUE of `--feed NAME=VALUE`."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from graphtool.diagnostics import FileError, GraphError, Location
from graphtool.runtime.examples import serialized_example
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import boxed
from graphtool.tensors.dtypes import DType
from graphtool.tensors.npz import read_npy
from graphtool.tensors.shapes import Shape

_FORMS = "a value is JSON such as [[1, 2.5]] or true, a .npy or .json file, or @FILE for a file's bytes"


def feed_value(name: str, text: str, dtype: DType, shape: Shape) -> Any:
    """Return what the user means for a tensor of this dtype and shape."""
    if text.startswith("@"):
        value: Any = _file_bytes(text[1:])
    elif text.lower().endswith(".npy"):
        return read_npy(text)
    elif text.lower().endswith(".json"):
        value = _parsed(name, _file_bytes(text))
    elif dtype is dtypes.string and not text.lstrip().startswith(("[", "{", '"')):
        value = os.fsencode(text)
    else:
        value = _parsed(name, text.lower() if dtype is dtypes.bool_ else text)  # Python spells it True.
    if dtype is dtypes.string and isinstance(value, str | bytes) and shape:
        return np.reshape(boxed(value), [1] * len(shape))  # One string, where the model takes a batch.
    return value


def _file_bytes(path: str) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        raise FileError("cannot-read", f"cannot read: {error.strerror}", Location(file=path)) from None


def _parsed(name: str, source: str | bytes) -> Any:
    """A JSON object is no tensor, so it stands for a serialized tf.Example."""
    try:
        return json.loads(source, object_hook=serialized_example)
    except GraphError:
        raise
    except (ValueError, RecursionError) as error:
        raise GraphError("bad-feed", f"the value for {name!r} is not JSON: {error}", hint=_FORMS) from None
