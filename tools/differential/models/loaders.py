"""The three that serve a SavedModel: `tf.saved_model.load`, TensorFlow's C++ loader, and graphtool."""

import ctypes
import shlex
import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf
from click.testing import CliRunner, Result
from tensorflow.core.protobuf import meta_graph_pb2
from tensorflow.python.saved_model.loader_impl import parse_saved_model

from graphtool.tensors.npz import read_npz, write_npz
from graphtool_cli.main import main as graphtool_main
from tools.differential.sides import Difference

T = TypeVar("T")
Arrays = Mapping[str, np.ndarray]
Serve = Callable[[str, Arrays], Arrays]  # From a signature's key and its feeds to its results.
_STRING_SIZE = 24  # Of a TF_TString.
_C_API: dict[str, tuple[Any, ...]] = {  # The result's type, and then the arguments'.
    "NewStatus": (c_void_p,),
    "NewGraph": (c_void_p,),
    "NewSessionOptions": (c_void_p,),
    **dict.fromkeys(["DeleteStatus", "DeleteGraph", "DeleteSessionOptions", "DeleteTensor"], (None, c_void_p)),
    "DeleteSession": (None, c_void_p, c_void_p),
    **dict.fromkeys(["GetCode", "NumDims", "TensorType"], (c_int, c_void_p)),
    "Message": (c_char_p, c_void_p),
    "LoadSessionFromSavedModel": (c_void_p, c_void_p, c_void_p, c_char_p, c_void_p, c_int, *[c_void_p] * 3),
    "GraphOperationByName": (c_void_p, c_void_p, c_char_p),
    "SessionRun": (None, *[c_void_p] * 4, c_int, c_void_p, c_void_p, c_int, c_void_p, c_int, c_void_p, c_void_p),
    "AllocateTensor": (c_void_p, c_int, c_void_p, c_int, c_size_t),
    "Dim": (c_int64, c_void_p, c_int),
    **dict.fromkeys(["TensorData", "StringGetDataPointer"], (c_void_p, c_void_p)),
    **dict.fromkeys(["TensorByteSize", "StringGetSize"], (c_size_t, c_void_p)),
    "StringInit": (None, c_void_p),
    "StringCopy": (None, c_void_p, c_char_p, c_size_t),
}


class _Port(ctypes.Structure):
    _fields_ = [("node", c_void_p), ("index", c_int)]


def invoke(*words: object) -> Result:
    """Run a graphtool command in this process. Raises Difference for a traceback."""
    result = CliRunner().invoke(graphtool_main, list(map(str, words)))
    if result.exception and not isinstance(result.exception, SystemExit):
        raise Difference(f"{words[0]} crashes", "".join(traceback.format_exception(result.exception)[-3:]))
    return result


def succeed(*words: object) -> str:
    result = invoke(*words)
    if result.exit_code:
        raise Difference(f"{words[0]} exits with {result.exit_code}", result.output.strip()[:900])
    return result.output


def as_typed(words: Sequence[object]) -> str:
    return shlex.join(["graphtool", *map(str, words)])


@contextmanager
def blamed_on(who: str) -> Iterator[None]:
    """TensorFlow's loaders and converters fail with exceptions of any class."""
    try:
        yield
    except Difference:
        raise
    except Exception as error:
        text = " ".join(f"{type(error).__name__}: {error}".split())
        raise Difference(f"{who} fails", text if len(text) < 900 else f"{text[:300]} ... {text[-600:]}") from error


def meta_graph(path: Path) -> meta_graph_pb2.MetaGraphDef:
    return parse_saved_model(str(path)).meta_graphs[0]


def signatures_in(meta: meta_graph_pb2.MetaGraphDef) -> dict[str, meta_graph_pb2.SignatureDef]:
    return {key: each for key, each in sorted(meta.signature_def.items()) if not key.startswith("__saved_model_")}


def sparse_parts(key: str, indices: T, values: T, dense_shape: T) -> dict[str, T]:
    """A sparse tensor travels in three parts, under the keywords that `tf.saved_model.load` gives them."""
    return {f"{key}_indices": indices, f"{key}_values": values, f"{key}_dense_shape": dense_shape}


def _tensor_names(infos: Mapping[str, meta_graph_pb2.TensorInfo]) -> dict[str, str]:
    names = {}
    for key, info in infos.items():
        coo = info.coo_sparse
        parts = sparse_parts(key, coo.indices_tensor_name, coo.values_tensor_name, coo.dense_shape_tensor_name)
        names |= parts if info.HasField("coo_sparse") else {key: info.name}
    return names


def as_arrays(tensors: Mapping[str, Any]) -> Arrays:
    dense = {}
    for key, x in tensors.items():
        dense |= sparse_parts(key, x.indices, x.values, x.dense_shape) if isinstance(x, tf.SparseTensor) else {key: x}
    return {
        key: np.asarray(tf.convert_to_tensor(x).numpy(), x.dtype.base_dtype.as_numpy_dtype) for key, x in dense.items()
    }


def as_tensors(arrays: Arrays) -> dict[str, tf.Tensor]:
    return {key: tf.constant(array) for key, array in arrays.items()}


def serve_loaded(loaded: Any) -> Serve:
    return lambda key, feeds: as_arrays(loaded.signatures[key](**as_tensors(feeds)))


@contextmanager
def python_loader(path: Path) -> Iterator[Serve]:
    yield serve_loaded(tf.saved_model.load(str(path)))


@contextmanager
def graphtool_loader(path: Path) -> Iterator[Serve]:
    """Each call starts from the saved state."""
    with tempfile.TemporaryDirectory() as folder:
        given, taken = Path(folder, "feeds.npz"), Path(folder, "results.npz")

        def serve(key: str, feeds: Arrays) -> Arrays:
            write_npz(given, feeds.items())
            succeed("run", path, "--signature", key, "--feeds", given, "-o", taken)
            return read_npz(taken)

        yield serve


@cache
def _c_function(name: str) -> Any:
    library = ctypes.CDLL(str(min(Path(tf.__file__).parent.glob("libtensorflow_cc.*"))))
    result, *arguments = _C_API[name]
    return ctypes.CFUNCTYPE(result, *arguments)((f"TF_{name}", library))


def _c(name: str, *arguments: Any) -> Any:
    return _c_function(name)(*arguments)


@contextmanager
def cpp_loader(path: Path) -> Iterator[Serve]:
    """TensorFlow Serving, Java and Go load a model with this code."""
    meta = meta_graph(path)
    with ExitStack() as stack:

        def new(what: str) -> int:
            stack.callback(_c, f"Delete{what}", pointer := _c(f"New{what}"))
            return pointer

        def checked(name: str, *arguments: Any) -> Any:
            result = _c(name, *arguments, status)
            if _c("GetCode", status):
                raise RuntimeError(_c("Message", status).decode(errors="replace"))
            return result

        def ports(tensors: list[str]) -> Any:
            array = (_Port * len(tensors))()
            for port, tensor in zip(array, tensors):
                name, _, index = tensor.partition(":")
                port.node, port.index = _c("GraphOperationByName", graph, name.encode()), int(index or 0)
                if not port.node:
                    raise LookupError(f"the graph has no tensor {tensor!r}")
            return array

        def serve(key: str, feeds: Arrays) -> Arrays:
            signature = signatures_in(meta)[key]
            inputs, outputs = _tensor_names(signature.inputs), _tensor_names(signature.outputs)
            given = (c_void_p * len(inputs))(*(_c_tensor(feeds[name]) for name in inputs))
            taken = (c_void_p * len(outputs))()
            try:
                feeding = ports([*inputs.values()]), given, len(given)
                checked(
                    "SessionRun", session, None, *feeding, ports([*outputs.values()]), taken, len(taken), None, 0, None
                )
                return dict(zip(outputs, map(_from_c_tensor, taken)))
            finally:
                for tensor in filter(None, (*given, *taken)):
                    _c("DeleteTensor", tensor)

        status, graph, options = new("Status"), new("Graph"), new("SessionOptions")
        tags = (c_char_p * len(meta.meta_info_def.tags))(*(tag.encode() for tag in meta.meta_info_def.tags))
        session = checked("LoadSessionFromSavedModel", options, None, bytes(path), tags, len(tags), graph, None)
        stack.callback(_c, "DeleteSession", session, status)
        yield serve


def _c_tensor(array: np.ndarray) -> int:
    dtype = tf.as_dtype(array.dtype)
    size = _STRING_SIZE * array.size if dtype == tf.string else array.nbytes
    tensor = _c("AllocateTensor", dtype.as_datatype_enum, (c_int64 * array.ndim)(*array.shape), array.ndim, size)
    start = _c("TensorData", tensor)
    if dtype != tf.string:
        ctypes.memmove(start, array.tobytes(), size)
    elif size:
        for address, text in zip(range(start, start + size, _STRING_SIZE), array.flat):
            _c("StringInit", address)
            _c("StringCopy", address, bytes(text), len(text))
    return tensor


def _from_c_tensor(tensor: int) -> np.ndarray:
    dtype, start = tf.as_dtype(_c("TensorType", tensor)), _c("TensorData", tensor) or 0
    array = np.empty([_c("Dim", tensor, axis) for axis in range(_c("NumDims", tensor))], dtype.as_numpy_dtype)
    if dtype != tf.string:
        ctypes.memmove(array.ctypes.data, start, array.nbytes)
    for index in range(array.size if dtype == tf.string else 0):
        address = start + index * _STRING_SIZE
        array.flat[index] = ctypes.string_at(_c("StringGetDataPointer", address), _c("StringGetSize", address))
    return array
