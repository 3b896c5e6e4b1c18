"""Files that are no graph, named for what they are."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from graphtool.diagnostics import Diagnostic, FileError
from graphtool.formats.sniffing import BLANK, head_text, holds_op_list, starts_with_node
from graphtool.graph.graph import Graph
from graphtool.ops.traits import CONVOLUTIONS, FUSED_BATCH_NORMS
from graphtool.proto.fields import DELIMITED, VARINT, fields


class Foreign(NamedTuple):
    what: str
    hint: str | None = None

    def error(self) -> FileError:
        return FileError("not-a-graph", f"this is {self.what}, not a TensorFlow graph", hint=self.hint)


_AGAIN = "download or copy it again"
_UNPACK = "unpack it, and name the graph file or SavedModel folder inside"
_EXPORT = "load it in Keras and write a SavedModel with model.export(folder)"
_ORIGINAL = "use the GraphDef or SavedModel that it was converted from"
_WEIGHTS = "it holds weights only: see them with `graphtool checkpoint list`, or name the .meta file or SavedModel"
_FOLDER = "name the SavedModel's folder, or the saved_model.pb in it"

ONNX = Foreign("an ONNX model", _ORIGINAL)
OP_LIST = Foreign("an OpList", "give it with `register_op` or `consumer_ops=`")
LAYERS_MODEL = Foreign(
    "a TensorFlow.js layers model, which lists Keras layers",
    "make a graph model of it: `tensorflowjs_converter --input_format tfjs_layers_model "
    "--output_format tfjs_graph_model model.json FOLDER`",
)
CHECKPOINT = Foreign("a checkpoint", _WEIGHTS)
_POINTER = Foreign("a Git LFS pointer", "fetch the real file with `git lfs pull`")
_WEB_PAGE = Foreign("an HTML web page", "download the file itself (its raw link), not the page about it")
_CHECKPOINT_MAGIC = bytes.fromhex("57fb808b247547db")
_MAGIC_REACH = 1024

# Patterns for a file's first bytes. None of them can start a graph.
_MAGIC = {
    rb"(\xef\xbb\xbf)?version https://git-lfs": _POINTER,
    rb"[^\n\x08\x12]...TFL3": Foreign("a TensorFlow Lite model", _ORIGINAL),
    rb"\x89HDF\r\n": Foreign("an HDF5 file, such as a Keras .h5 model", _EXPORT),
    rb"PK(\x03\x04|\x05\x06)": Foreign("a zip archive", _UNPACK),
    rb"\x1f\x8b": Foreign("a gzip file", _UNPACK),
    rb"BZh\d1AY": Foreign("a bzip2 file", _UNPACK),
    rb"\xfd7zXZ": Foreign("an xz file", _UNPACK),
    rb"\x28\xb5\x2f\xfd": Foreign("a Zstandard file", _UNPACK),
    rb"[^\n\x08\x12].{256}ustar(\x00|  \x00)": Foreign("a tar archive", _UNPACK),
    rb"\x93NUMPY": Foreign("a NumPy array (.npy)"),
    rb"\x80[\x02-\x05]": Foreign("a Python pickle"),
    rb"GGUF": Foreign("a GGUF model"),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": Foreign("an image"),
    rb"%PDF-": Foreign("a PDF document"),
    rb'.{4}\x00{4}\{"': Foreign("a safetensors file of weights"),
}
# Zip archives that are another framework's model, by the files at their top.
_ZIPPED = {
    r"model\.weights\.(h5|npz)": Foreign("a zip archive with a Keras model (.keras)", _EXPORT),
    r"[^/]*/data\.pkl": Foreign("a zip archive with a PyTorch model"),
}
_TEXT = {
    r"(?i)(?=<).*<(!doctype html|html|head|body|meta|title|script)": _WEB_PAGE,
    r"<(\?xml|Error>)": Foreign("an XML document"),
    r"item\s*\{": Foreign("a label map"),
    r"model_checkpoint_path\s*:": Foreign("a checkpoint's state file", _WEIGHTS),
    r"op\s*\{": OP_LIST,
    r"ir_version\s*:": ONNX,
    r'\[\s*\{\s*"(paths|weights)"': Foreign("a TensorFlow.js weights manifest", "name the model beside it"),
    r'\{.*"class_name"\s*:': Foreign("a Keras model's configuration", _EXPORT),
}
_OPENCV_LAYERS = {"PriorBox", "DetectionOutput", "Flatten", "Proposal", "L2Normalize"}
_WEIGHTED_OPS = CONVOLUTIONS | FUSED_BATCH_NORMS | {"MatMul", "BiasAdd"}
_ONNX_GRAPH_FIELD = 7
_FIELDS_TO_SEE = 16
_SHOWN_CHARACTERS = 60


def refuse_by_magic(data: bytes) -> None:
    """Refuse a file whose first or last bytes give it away."""
    if not data:
        raise FileError("not-a-graph", "the file is empty", hint=_AGAIN)
    for pattern, foreign in _MAGIC.items():
        if re.match(pattern, data[:_MAGIC_REACH], re.DOTALL):
            raise foreign.error()
    if data.endswith(_CHECKPOINT_MAGIC):
        raise CHECKPOINT.error()


def refuse_by_members(names: Iterable[str]) -> None:
    """Refuse an archive whose files give it away."""
    for name in names:
        for pattern, foreign in _ZIPPED.items():
            if re.fullmatch(pattern, name):
                raise foreign.error()


def text_in_place_of(data: bytes) -> Foreign | None:
    """Return what a failed download or checkout has left where raw numbers belong, if that is what it is."""
    if data.startswith(b"version https://git-lfs"):
        return _POINTER
    return _WEB_PAGE if re.match(rb"(?i)\s*<(!doctype html|html)", data[:_MAGIC_REACH]) else None


def unfamiliar_text(data: bytes) -> FileError:
    """Return the error for text or JSON that does not start as a graph does."""
    head = re.sub(BLANK, "", head_text(data), count=1)
    for pattern, foreign in _TEXT.items():
        if re.match(pattern, head, re.DOTALL):
            return foreign.error()
    start = " ".join(head.split())[:_SHOWN_CHARACTERS]
    message = f"this is not a TensorFlow graph: no GraphDef, MetaGraphDef or SavedModel starts with {start!r}"
    return FileError("not-a-graph", message)


def unfamiliar_binary(data: bytes, name: str) -> FileError:
    """Return the error for bytes that are no graph, or a damaged one."""
    if starts_with_node(data):
        return damaged(data)
    top = {(field.number, field.wire_type) for field in islice(fields(data), _FIELDS_TO_SEE)}
    if {(1, VARINT), (_ONNX_GRAPH_FIELD, DELIMITED)} <= top:
        return ONNX.error()
    if holds_op_list(data):
        return OP_LIST.error()
    if data.count(0) == len(data):
        return FileError("not-a-graph", "the file holds only zero bytes: it was never filled in", hint=_AGAIN)
    # These have no mark of their own, so the name has to help.
    if re.search(r"\.data-\d+-of-\d+$", name):
        return CHECKPOINT.error()
    if name in ("fingerprint.pb", "keras_metadata.pb", "tfhub_module.pb", "saved_model_debug_info.pb"):
        return Foreign("a SavedModel's side file", _FOLDER).error()
    message = "this is not a TensorFlow graph (a GraphDef, MetaGraphDef or SavedModel), or it is damaged or cut short"
    return FileError("not-a-graph", message)


def damaged(data: bytes | None = None) -> FileError:
    """Return the error for a graph that protobuf cannot decode."""
    missing = max((field.missing for field in fields(data or b"")), default=0)
    if missing:
        message = f"the graph is cut short (truncated) or damaged: at least {missing:,} more bytes should follow"
    else:
        message = "the graph is damaged, or its messages nest more than 100 deep: protobuf cannot decode it"
    return FileError("damaged-file", message, hint=f"{_AGAIN}, in binary mode")


def opencv_companion(graph: Graph) -> Diagnostic | None:
    """Return what to say of a text graph that OpenCV reads beside a frozen one, or None for any other graph.

    Such a file leaves out the weights that its layers name. It has OpenCV's own layers, or else no `T` attrs.
    """
    if graph.origin is None or graph.origin.encoding != "text" or graph.meta is not None:
        return None
    layers = [node for node in graph if node.op in _WEIGHTED_OPS and len(node.inputs) > 1]
    weightless = [node for node in layers if node.inputs[1].node not in graph]
    is_untyped = len(weightless) > 1 and not any("T" in node.attrs for node in weightless)
    if 2 * len(weightless) <= len(layers) or not (is_untyped or any(node.op in _OPENCV_LAYERS for node in graph)):
        return None
    message = "this is a text graph for OpenCV's readNetFromTensorflow, without the weights that TensorFlow needs"
    return Diagnostic("opencv-companion", message, hint="use the .pb file that goes with it")
