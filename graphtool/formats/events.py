"""The graphs in a TensorBoard event log: a TFRecord file of Event messages, or a folder of such files."""

import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from google.protobuf.message import DecodeError

from graphtool import proto
from graphtool.diagnostics import FileError, GraphError, Location, listing
from graphtool.formats import foreign, limits
from graphtool.formats.source import other_files_hint
from graphtool.formats.tfrecord import CutShortError, is_tfrecord, read_records
from graphtool.proto.fields import DELIMITED, fields
from graphtool.system import archives

# Fields of Event, Summary, Summary.Value, TensorProto, SummaryMetadata, PluginData, RunMetadata and FunctionGraphs.
_GRAPH_DEF, _SUMMARY, _META_GRAPH_DEF = 4, 5, 9
_VALUE = 1
_TAG, _TENSOR, _METADATA = 1, 8, 9
_STRINGS = 8
_PLUGIN_DATA = _PLUGIN_NAME = 1
_FUNCTION_GRAPHS = 4
_BEFORE_OPTIMIZATION = 2

_TRACE_PLUGIN, _KERAS_PLUGIN = b"graph_run_metadata", b"graph_keras_model"
_EVENT_START = (b"\x09", b"\x10", b"\x1a")  # The tags of its time, its step and the file's version.
# Nearly all events are scalars and images. This finds a graph's tag after the time and step, without parsing them.
_GRAPH_EVENT = re.compile(rb"(\x09.{8})?(\x10[\x80-\xff]*[\x00-\x7f])?[\x22\x4a]", re.DOTALL)
_SHORTEST_RECORD = 16
_MAIN = "graph"
_LISTED = 12


class Logged(NamedTuple):
    format: Literal["graphdef", "metagraph"]
    data: bytes


class _Log:
    """What some event files hold. As in TensorBoard, a later graph takes the place of an earlier one."""

    def __init__(self) -> None:
        self.graphs: dict[str, Logged] = {}
        self.has_keras_model = False
        self.cut: CutShortError | None = None

    def read(self, file: BinaryIO) -> None:
        try:
            for number, _, event in read_records(_plain(file)):
                if _GRAPH_EVENT.match(event):
                    self._take_graph(event)
                elif _TRACE_PLUGIN in event:
                    self.graphs.update(_traces(event))
                elif number == 1 and not event.startswith(_EVENT_START):
                    raise FileError("not-a-graph", "this is a TFRecord file of data, not a TensorFlow graph")
                else:
                    self.has_keras_model |= _KERAS_PLUGIN in event
        except CutShortError as error:  # The program may still be writing.
            self.cut = error

    def _take_graph(self, event: bytes) -> None:
        for data in _all(event, _META_GRAPH_DEF):
            if any(_all(data, 2)):  # Without a graph of its own, it would hide the logged one.
                self.graphs[_MAIN] = Logged("metagraph", bytes(data))
        for data in _all(event, _GRAPH_DEF):
            self.graphs[_MAIN] = Logged("graphdef", bytes(data))

    def choose(self, tags: frozenset[str] | None) -> Logged:
        if not self.graphs:
            raise self._no_graph()
        named = [name for name in self.graphs if tags == frozenset([name])]
        if named or (tags is None and len(self.graphs) == 1):
            return self.graphs[(named or list(self.graphs))[0]]
        if tags is None and _MAIN in self.graphs:
            return self.graphs[_MAIN]
        hint = f"choose one with `tags=`: {listing(self.graphs, _LISTED)}"
        if tags is None:
            raise FileError("several-models", f"the log holds {len(self.graphs):,} traced graphs", hint=hint)
        raise GraphError("unknown-tags", f"no graph in the log has the tag {','.join(sorted(tags))!r}", hint=hint)

    def _no_graph(self) -> FileError:
        if self.cut is not None:
            return self.cut
        if self.has_keras_model:
            hint = "load the model in Keras and write a SavedModel with model.export(folder)"
            return FileError(
                "not-a-graph", "this TensorBoard log holds a Keras model's layers, but no graph", hint=hint
            )
        hint = "log one with tf.summary.graph; tf.summary.trace_export sees only a function's first call"
        return FileError("not-a-graph", "this TensorBoard log holds no graph", hint=hint)


def graph_in_file(file: BinaryIO, tags: frozenset[str] | None) -> Logged:
    """Return the last graph of an event file, or the trace with this tag."""
    log = _Log()
    log.read(file)
    return log.choose(tags)


def graph_in_folder(folder: Path, files: Iterable[Path], tags: frozenset[str] | None) -> tuple[Path, Logged]:
    """Return the graph of the one run that has any, and its file. A run is the event files of one folder."""
    runs: dict[Path, _Log] = {}
    sources: dict[int, Path] = {}
    for path in sorted(files):  # Their names start with the time.
        log = runs.setdefault(path.parent, _Log())
        before = dict(log.graphs)
        try:
            with path.open("rb") as file:
                log.read(file)
        except FileError as error:
            raise error.at(Location(file=str(path))) from None
        sources |= {id(graph): path for name, graph in log.graphs.items() if graph is not before.get(name)}
    having = [run for run, log in runs.items() if log.graphs]
    if len(having) > 1:
        hint = f"name one of them: {listing(map(str, having), _LISTED)}"
        raise FileError("several-models", f"the folder holds {len(having):,} TensorBoard runs with a graph", hint=hint)
    if not having and (others := other_files_hint(folder)):
        raise FileError(
            "not-a-graph", "this folder is no SavedModel, and its TensorBoard log holds no graph", hint=others
        )
    graph = (runs[having[0]] if having else max(runs.values(), key=lambda log: log.has_keras_model)).choose(tags)
    return sources[id(graph)], graph


def _plain(file: BinaryIO) -> io.BufferedReader:
    """A compressed log is held to the limits of any compressed file."""
    head = archives.head_of(file)
    if is_tfrecord(head, plain=True):
        return file if isinstance(file, io.BufferedReader) else io.BufferedReader(io.BytesIO(file.read()))
    data = archives.decompressed(file, limits.MAX_FILE_BYTES) if archives.is_compressed(head) else head
    if is_tfrecord(data, plain=True) or len(data) < _SHORTEST_RECORD:
        return io.BufferedReader(io.BytesIO(data))
    raise FileError("not-a-graph", "this is neither a TensorBoard log nor a TensorFlow graph")


def _traces(event: bytes) -> Iterator[tuple[str, Logged]]:
    """Yield each function that `trace_export` logged, as it was traced. Several under one tag are numbered."""
    for value in _all(event, _SUMMARY, _VALUE):
        if any(bytes(name).startswith(_TRACE_PLUGIN) for name in _all(value, _METADATA, _PLUGIN_DATA, _PLUGIN_NAME)):
            tag = b"".join(_all(value, _TAG)).decode(errors="replace")
            found = dict.fromkeys(map(bytes, _all(value, _TENSOR, _STRINGS, _FUNCTION_GRAPHS, _BEFORE_OPTIMIZATION)))
            graphs = [graph for graph in map(_parsed, found) if not _is_eager_op(graph)]
            for number, graph in enumerate(graphs, 1):
                yield tag if len(graphs) == 1 else f"{tag}/{number}", Logged("graphdef", _standalone(graph))


def _parsed(data: bytes) -> proto.GraphDef:
    try:
        return proto.GraphDef.FromString(data)
    except DecodeError:
        raise foreign.damaged() from None


def _is_eager_op(graph: proto.GraphDef) -> bool:
    """TensorFlow runs each eager op as a function of one placed node, and those end up in the trace too."""
    work = [node for node in graph.node if node.op not in ("_Arg", "_Retval")]
    return len(work) == 1 and work[0].name == work[0].op and bool(work[0].device)


def _standalone(body: proto.GraphDef) -> bytes:
    """Return a function's body as a graph that can be fed and fetched."""
    for node in body.node:
        if node.op == "_Arg":
            placeholder = proto.NodeDef(name=node.name, op="Placeholder", attr={"dtype": node.attr["T"]})
            for shape in node.attr["_output_shapes"].list.shape[:1]:
                placeholder.attr["shape"].shape.CopyFrom(shape)
            node.CopyFrom(placeholder)
        elif node.op == "_Retval":
            node.op = "Identity"
            node.attr.pop("index", None)
    return body.SerializeToString(deterministic=True)


def _all(message: bytes | memoryview, number: int, *inner: int) -> Iterator[memoryview]:
    """Yield the content of every field that these numbers lead to."""
    for field in fields(message):
        if (field.number, field.wire_type) == (number, DELIMITED):
            yield from _all(field.payload, *inner) if inner else [field.payload]
