"""The VALUE of `--feed NAME=VALUE`, and the file of `--feeds`."""

import json
import os
from typing import Any

import numpy as np

from graphtool.diagnostics import FileError, GraphError, Location
from graphtool.runtime.examples import serialized_example
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import boxed
from graphtool.tensors.dtypes import DType
from graphtool.tensors.npz import read_npy, read_npz
from graphtool.tensors.shapes import Shape
from graphtool_cli.user_files import file_bytes, read_json_object

_BY_NAME = 'save with numpy.savez("feeds.npz", NAME=array), or give `run` --feed NAME=FILE.npy'
_FORMS = "a value is JSON such as [[1, 2.5]] or true, a .npy or .json file, or @FILE for a file's bytes"


def feed_value(name: str, text: str, dtype: DType, shape: Shape) -> Any:
    """Return what the user means for a tensor of this dtype and shape."""
    if dtype is not dtypes.string and text.lower().endswith((".npy", ".json")):
        text = text.removeprefix("@")  # Only a string could take the file's bytes.
    if text.startswith("@"):
        value: Any = file_bytes(text[1:])
    elif text.lower().endswith(".npy"):
        return read_npy(text)
    elif text.lower().endswith(".json"):
        value = _parsed(name, file_bytes(text), dtype)
    elif dtype is dtypes.string and not text.lstrip().startswith(("[", "{", '"')):
        value = os.fsencode(text)
    else:
        value = _parsed(name, text.lower() if dtype is dtypes.bool_ else text, dtype)  # Python spells it True.
    if dtype is dtypes.string and isinstance(value, str | bytes) and shape:
        return np.reshape(boxed(value), [1] * len(shape))  # One string, where the model takes a batch.
    return value


def read_feeds(path: str | None) -> dict[str, Any]:
    """Return the values of an .npz file, or of a JSON object, by name."""
    where = Location(file=path)
    if path is None:
        return {}
    if path.lower().endswith(".npy"):
        raise FileError("cannot-read", "an .npy file does not say which tensor it is for", where, _BY_NAME)
    if not path.lower().endswith(".json"):
        arrays = read_npz(path)
        if "arr_0" in arrays:
            raise FileError("cannot-read", "its arrays have no names", where, _BY_NAME)
        return arrays
    pairs = read_json_object(path, "cannot-read", 'write it as {"x": [[1, 2.5]]}')
    return {name: _parsed(name, json.dumps(value)) for name, value in pairs.items()}


def _parsed(name: str, source: str | bytes, dtype: DType = dtypes.string) -> Any:
    """A JSON object is no tensor, so it stands for a serialized tf.Example."""

    def as_example(features: dict[str, Any]) -> bytes:
        if dtype is not dtypes.string:
            message = f"the value for {name!r} holds a JSON object, which is no {dtype.name} tensor"
            raise GraphError("bad-feed", message, hint="a file of values by tensor name goes with --feeds")
        return serialized_example(features)

    try:
        return json.loads(source, object_hook=as_example)
    except GraphError:
        raise
    except (ValueError, RecursionError) as error:
        raise GraphError("bad-feed", f"the value for {name!r} is not JSON: {error}", hint=_FORMS) from None
