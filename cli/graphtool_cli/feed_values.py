"""The VALUE of `--feed NAME=VALUE`, and the file of `--feeds`."""

import base64
import json
import os
from typing import Any

import numpy as np

from graphtool import DType, string
from graphtool.diagnostics import FileError, GraphError, Location
from graphtool.runtime import serialized_example
from graphtool.tensors import Shape, read_npy, read_npz
from graphtool_cli.typed_values import parse_value
from graphtool_cli.user_files import file_bytes, read_json_object

_BY_NAME = 'save with numpy.savez("feeds.npz", NAME=array), or give `run` --feed NAME=FILE.npy'
_FORMS = "a value is written as in JSON or Python, such as [[1, .5]] or true; or is a .npy or .json file, or @FILE"
_TABLES = (".csv", ".tsv", ".jsonl", ".tfrecord", ".tfrecords", ".npz")


def feed_value(name: str, text: str, dtype: DType, shape: Shape, *, opens_files: bool = False) -> Any:
    """Return what the user means for a tensor of this dtype and shape. A graph that `opens_files` takes any path."""
    if text.lower().removesuffix(".gz").endswith(_TABLES) and not (opens_files and dtype is string):
        _refuse_table(name, text, dtype)
    if dtype is not string and text.lower().endswith((".npy", ".json")):
        text = text.removeprefix("@")  # Only a string could take the file's bytes.
    if text.startswith("@"):
        value: Any = file_bytes(text[1:])
    elif text.lower().endswith(".npy"):
        return read_npy(text)
    elif text.lower().endswith(".json"):
        value = _parsed(name, file_bytes(text), dtype)
    elif dtype is string and not text.lstrip().startswith(("[", "{", '"')):
        value = os.fsencode(text)
    else:
        value = _parsed(name, text, dtype)
    if dtype is string and isinstance(value, str | bytes) and shape:
        return np.array(value, object).reshape([1] * len(shape))  # One string, where the model takes a batch.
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


def _refuse_table(name: str, text: str, dtype: DType) -> None:
    """Whoever names a file of rows means its rows, and would not notice that the model got the name."""
    if dtype is not string:
        hint = "save the values as a .npy or .json file"
    elif not text.startswith("@") and os.path.isfile(text):  # noqa: PTH113 (Path raises for a long text.)
        hint = f"save the rows as a .json list; or write @{text} for its bytes, or {json.dumps(text)} for its name"
    else:
        return
    if text.lower().endswith(".npz"):
        hint = f"a file of arrays by tensor name goes with --feeds; or {hint}"
    else:
        hint = f"to run the model on its rows, give `run` --records {text.removeprefix('@')}; or {hint}"
    raise GraphError(
        "bad-feed", f"the value for {name!r} names {text!r}, whose content a feed does not read", hint=hint
    )


def _parsed(name: str, source: str | bytes, dtype: DType = string) -> Any:
    """Parse a typed value.

    An object is no tensor. As in TensorFlow Serving {"b64": ...} stands for bytes; any other, for a tf.Example.
    """

    def as_string(members: dict[str, Any]) -> bytes:
        if dtype is not string:
            message = f"the value for {name!r} holds a JSON object, which is no {dtype.name} tensor"
            raise GraphError("bad-feed", message, hint="a file of values by tensor name goes with --feeds")
        if members.keys() != {"b64"} or not isinstance(members["b64"], str):
            return serialized_example(members)
        digits = "".join(members["b64"].split()).rstrip("=")
        try:
            return base64.b64decode(digits + "=" * (-len(digits) % 4), altchars="-_", validate=True)
        except ValueError:
            raise GraphError("bad-feed", f'the value for {name!r} has a "b64" that is not base64') from None

    try:
        return parse_value(source, as_string, for_integers=dtype.is_integer)
    except GraphError:
        raise
    except (ValueError, RecursionError) as error:
        is_text = dtype is string and isinstance(source, str)
        hint = f"to feed it as one string, write it in JSON's quotes; {_FORMS}" if is_text else _FORMS
        raise GraphError("bad-feed", f"the value for {name!r} is not JSON: {error}", hint=hint) from None
