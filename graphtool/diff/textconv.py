"""A model's file as lines of text, for `git diff`.

Git hands over one file, often a temporary copy. So the text depends on that file's content alone, and never on its
folder. As in `diff`, the order of nodes, attrs at their defaults and recorded shapes make no difference.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from graphtool import proto
from graphtool.checkpoint.bundle import stored_checksums
from graphtool.checkpoint.wire import Damage
from graphtool.diagnostics import GraphToolError, printable
from graphtool.diff.functions import numbered_by_stem
from graphtool.diff.nodes import RECORDED_SHAPES, input_names, lasting_names
from graphtool.formats import sniffing
from graphtool.formats.reading import load_each
from graphtool.formats.source import opened
from graphtool.graph.function import CONTROL_RESULT, Function
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.graph.origin import FORMAT_NAMES
from graphtool.model.signatures import all_signatures
from graphtool.opdefs.attrs import NO_ATTRS, Attr
from graphtool.opdefs.values import FunctionRef
from graphtool.tensors import dtypes
from graphtool.tensors.codec import StoredTensor, decode_tensor
from graphtool.tensors.shapes import element_count, format_shape, shape_from_proto

_SHOWN_VALUES = 8
_SHOWN_BYTES = 80
_SPELT_OUT = 4096  # Elements. A short list may stand for any number of them.
_NUMBERS = re.compile(r"(\d{1,18})")


def as_text(path: str | os.PathLike[str]) -> str:
    """Return a graph file or a checkpoint's index as sorted lines, one to a node or variable, with weights as digests.

    Any other file gives its own text, or else its size and digest. Raises FileError only if it cannot be opened.

        print(as_text("samples/models/digits.pb"))
    """
    file = Path(path)
    with opened(file) as stream:
        head = stream.read(sniffing.HEAD_BYTES)
        try:
            lines = (
                [] if sniffing.is_tfjs(head) else list(_variables(file) if file.suffix == ".index" else _model(file))
            )
        except (GraphToolError, Damage):
            lines = []
        stream.seek(0)
        if not lines and head and sniffing.encoding_of(head) != "binary" and ".data-" not in file.name:
            lines = stream.read().decode(errors="backslashreplace").replace("\t", "    ").splitlines()
        elif not lines:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]
            lines = [f"{stream.seek(0, os.SEEK_END):,} bytes, sha256:{digest}"]
    return "".join(f"{printable(line)}\n" for line in lines)


def _variables(index: Path) -> Iterator[str]:
    """Yield a line for each variable of a checkpoint.

    The index has a checksum of each value, so it shows which of them changed without the data file.
    """
    stored = stored_checksums(index.with_suffix(""))
    yield "Checkpoint"
    for key in sorted(stored, key=_natural):
        entry, checksums = stored[key]
        yield f"{key} = {entry} crc32c:{','.join(f'{checksum:08x}' for checksum in checksums)}"


def _model(file: Path) -> Iterator[str]:
    for graph in load_each(file):
        yield from _Printer(graph).lines()


class _Printer:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._functions: Mapping[str, str] = numbered_by_stem(graph.library)
        self._attr_texts: dict[object, str] = {}  # Most nodes share their attrs with others.

    def lines(self) -> Iterator[str]:
        graph, versions = self._graph, self._graph.versions
        bad = f", bad consumers {list(versions.bad_consumers)}" if versions.bad_consumers else ""
        kind = FORMAT_NAMES[graph.origin.format if graph.origin else "graphdef"]
        yield f"{kind}, producer {versions.producer}, min consumer {versions.min_consumer}{bad}"
        if graph.meta is not None:
            yield from self._meta(graph.meta)
        yield from self._nodes(graph)
        for name in sorted(graph.library, key=lambda name: _natural(self._name(name))):
            yield from self._function(graph.library[name])
        gradients = graph.header.library.gradient
        yield from sorted(
            f"gradient of {self._name(g.function_name)}: {self._name(g.gradient_func)}" for g in gradients
        )

    def _meta(self, meta: proto.MetaGraphDef) -> Iterator[str]:
        info = meta.meta_info_def
        yield f"tags {sorted(info.tags)}, TensorFlow {info.tensorflow_version or 'unknown'}"
        for key, signature in all_signatures(meta).items():
            yield f"signature {key} {signature.method_name}".rstrip()
            for role, tensors in (("input", signature.inputs), ("output", signature.outputs)):
                for name, tensor in sorted(tensors.items()):
                    kind = f"{dtypes.from_enum(tensor.dtype)} {format_shape(shape_from_proto(tensor.tensor_shape))}"
                    yield f"  {role} {name} = {tensor.name or _message_digest(tensor)} {kind}"
            for name, value in sorted(signature.defaults.items()):
                yield f"  default {name} = {_tensor(StoredTensor(value))}"
        for asset in sorted(meta.asset_file_def, key=lambda asset: asset.filename):
            yield f"asset {asset.filename} = {asset.tensor_info.name}"
        for key, collection in sorted(meta.collection_def.items()):
            yield f"collection {key} = {', '.join(collection.node_list.value) or _message_digest(collection)}"
        if meta.HasField("saver_def"):
            yield f"saver {_message_digest(meta.saver_def)}"
        if meta.HasField("object_graph_def"):
            yield f"object graph {_message_digest(meta.object_graph_def)}"

    def _function(self, function: Function) -> Iterator[str]:
        yield f"function {self._name(function.name)}"
        attrs = sorted(item for item in function.header.attr.items() if item[0] not in RECORDED_SHAPES)
        yield from (f"  attr {self._attr(Attr(name, value))}" for name, value in attrs)
        yield from (f"  {line}" for line in self._nodes(function.body))

    def _nodes(self, body: Graph) -> Iterator[str]:
        lasting = lasting_names(body)
        nodes = (node for node in body if node.op != CONTROL_RESULT or node.control_inputs)
        for _, line in sorted((_natural(lasting.get(x, x.name)), self._node(x, lasting)) for x in nodes):
            yield line

    def _node(self, node: Node, lasting: Mapping[Node, str]) -> str:
        inputs = [*input_names(node, lasting), *sorted({f"^{source.name}" for source in node.control_inputs})]
        if (attrs := self._attr_texts.get((node.op, node.attrs))) is None:
            defaults = {} if node.spec is None else node.spec.with_defaults(NO_ATTRS).entries
            attrs = self._attr_texts[node.op, node.attrs] = "".join(
                f" {self._attr(attr)}"
                for name, attr in sorted(node.attrs.entries.items())
                if name not in RECORDED_SHAPES and not (name in defaults and attr.same_as(defaults[name]))
            )
        device = f" on {node.device}" if node.device else ""
        return f"{lasting.get(node, node.name)} = {self._name(node.op)}({', '.join(inputs)}){attrs}{device}"

    def _attr(self, attr: Attr) -> str:
        if attr.kind and not attr.kind.startswith("list"):
            return f"{attr.name}={self._value(attr.value, attr.kind)}"
        items = [self._value(item, attr.kind[5:-1]) for item in attr.value]
        return f"{attr.name}=[{', '.join(sorted(items) if attr.name == '_class' else items)}]"

    def _value(self, value: Any, kind: str) -> str:
        if kind == "shape":
            return format_shape(value)
        if isinstance(value, StoredTensor):
            return _tensor(value)
        if isinstance(value, FunctionRef):
            attrs = ", ".join(self._attr(Attr(name, message)) for name, message in sorted(value.attrs.items()))
            return self._name(value.name) + (f"[{attrs}]" if attrs else "")
        if isinstance(value, str | bytes):
            return _string(value if isinstance(value, bytes) else value.encode(errors="surrogateescape"))
        return str(np.float32(value) if isinstance(value, float) else value)

    def _name(self, function: str) -> str:
        return self._functions.get(function, function)


def _tensor(tensor: StoredTensor) -> str:
    kind, message = f"{tensor.dtype}{format_shape(tensor.shape)}", tensor.proto
    try:
        is_cheap = (element_count(tensor.shape) or 0) <= max(_SPELT_OUT, message.ByteSize())
        array = decode_tensor(message) if is_cheap and tensor.dtype not in (dtypes.resource, dtypes.variant) else None
    except GraphToolError:
        array = None
    if array is None:
        return f"{kind} {_message_digest(message)}"
    if array.size <= _SHOWN_VALUES:
        return f"{kind}{{{', '.join(map(_string if tensor.dtype.is_object else str, array.flat))}}}"
    return f"{kind} {_digest(repr(array.tolist()).encode() if tensor.dtype.is_object else array.tobytes())}"


def _string(data: bytes) -> str:
    return repr(data)[1:] if len(data) <= _SHOWN_BYTES else f"{len(data):,} bytes {_digest(data)}"


def _message_digest(message: Any) -> str:
    return _digest(message.SerializeToString(deterministic=True))


def _digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()[:16]}"


def _natural(name: str) -> tuple[str, str]:
    """Sort `layer_2` before `layer_10`."""
    return _NUMBERS.sub(lambda number: number[0].zfill(18), name), name
