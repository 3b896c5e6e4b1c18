"""Running an ONNX model in ONNX Runtime, on the arrays that our executor takes and gives."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from graphtool.system.extras import needs_extra
from graphtool.tensors.arrays import Array

with needs_extra("onnx", "running an ONNX model"):
    import onnxruntime

_FATAL_ONLY = 4  # Failures come as exceptions, and the runtime's log would repeat them on standard error.


def session_options() -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    return options


def open_session(model: Path | bytes, options: Any = None) -> Any:
    return onnxruntime.InferenceSession(model, options or session_options(), ["CPUExecutionProvider"])


def run_once(model: Path | bytes, feeds: Mapping[str, Array]) -> dict[str, Array]:
    """Return the outputs by name. The runtime's errors share no base class but Exception."""
    session = open_session(model)
    results = session.run(None, {name: _strings(np.asarray(value), bytes.decode) for name, value in feeds.items()})
    return {output.name: _strings(value, str.encode) for output, value in zip(session.get_outputs(), results)}


def _strings(array: Array, convert: Callable[[Any], Any]) -> Array:
    if array.dtype.kind not in "OS":
        return array
    return np.array([convert(item) for item in array.ravel().tolist()], object).reshape(array.shape)
