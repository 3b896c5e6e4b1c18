"""The graph: its nodes, their names, and the only methods that change them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, KeysView, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

from graphtool import proto
from graphtool.diagnostics import GraphError, did_you_mean, plural
from graphtool.graph.builder_methods import BuilderMethods
from graphtool.graph.cloning import clone_graph
from graphtool.graph.colocation import ColocationIndex, with_colocation_renamed
from graphtool.graph.library import FunctionLibrary
from graphtool.graph.meta.collections import signature_key_hint
from graphtool.graph.meta.mentions import rename_mentions
from graphtool.graph.names import CONTROL, LEGAL_NAMES, is_legal, split_name
from graphtool.graph.node import MISSING_OP, Edge, NewNode, Node, Output, set_field
from graphtool.graph.origin import Contents, Origin
from graphtool.graph.readers import ReaderIndex
from graphtool.graph.scopes import activated
from graphtool.graph.wire import as_graph_def, decode_graph
from graphtool.opdefs.attrs import NO_ATTRS, Attrs
from graphtool.opdefs.registry import GRAPH_VERSION

if TYPE_CHECKING:
    import networkx

T = TypeVar("T")


class StandsForElement(Protocol):
    """An object such as a built tensor or a variable, which is accepted wherever its node or output is."""

    def as_graph_element(self) -> Node | Output: ...


Element = Node | Output
ElementLike = str | Node | Output | StandsForElement


class Graph(BuilderMethods):
    """A TensorFlow graph, valid or not, with its function library and, if it came with one, its MetaGraph's data.

    Iterating gives the nodes in file order, and `graph["name"]` one of them.
    """

    def __init__(self) -> None:
        # What a GraphDef holds besides nodes and functions: versions, debug info, unknown fields.
        self.header = proto.GraphDef(versions={"producer": GRAPH_VERSION})
        self.library = FunctionLibrary(self)
        self.meta: proto.MetaGraphDef | None = None  # Signatures, collections and savers; its graph_def is unset.
        self.origin: Origin | None = None
        self.contents = Contents()
        self.function_name: str | None = None  # Set in a function's body, which shares the header and library.
        self.seed: int | None = None
        self.collections = {}  # Of Python objects; a file's own are in `meta`.
        self.revision = 0  # Counts all changes to nodes.
        self.edit_revision = 0  # Counts those that touch an existing node, and so outdate what was derived from it.
        self._attachments: dict[Callable[[Graph], Any], Any] = {}
        self._nodes: dict[Node, None] = {}
        self._by_name: dict[str, Node] = {}
        self._missing: dict[str, Node] = {}
        self._suffixes: dict[str, int] = {}
        self._repeated: set[str] = set()  # Names that a broken file gives to several nodes.
        self._index: ReaderIndex | None = None  # Kept from the first time of asking.
        self._colocations: ColocationIndex | None = None  # Kept from the first renaming.

    def __iter__(self) -> Iterator[Node]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)

    def __bool__(self) -> bool:
        return True

    def __contains__(self, node: object) -> bool:
        return node in self._by_name if isinstance(node, str) else node in self._nodes

    def __getitem__(self, name: str) -> Node:
        node = self._by_name.get(name)
        if node is None:
            hint = signature_key_hint(self.meta, name) or did_you_mean(name, self._by_name)
            raise GraphError("unknown-name", f"no node is named {name!r}", hint=hint)
        return node

    def __repr__(self) -> str:
        return f"<Graph of {plural(len(self), 'node')} and {plural(len(self.library), 'function')}>"

    def __getstate__(self) -> dict[str, Any]:
        proto._make_picklable()  # type: ignore[attr-defined]
        return {**vars(self), "_attachments": {}}

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> Any:
        """Draw the graph in a notebook."""
        from graphtool.view.picture import draw

        return draw(self)._repr_mimebundle_(include, exclude)

    @property
    def versions(self) -> proto.VersionDef:
        """The GraphDef's producer and consumer versions."""
        return self.header.versions

    @property
    def names(self) -> KeysView[str]:
        """The nodes' names, as a live view."""
        return self._by_name.keys()

    def get(self, name: str) -> Node | None:
        """Return the node of this name, or None."""
        return self._by_name.get(name)

    def nodes_from(self, position: int) -> list[Node]:
        """Return the nodes after the first `position`, in time that follows their number."""
        return list(islice(reversed(self._nodes), len(self._nodes) - position))[::-1]

    def attachment(self, create: Callable[[Graph], T]) -> T:
        """Return this graph's one `create(graph)`: a side table of a higher layer, which lives as long as the graph."""
        if create not in self._attachments:
            self._attachments[create] = create(self)
        attached: T = self._attachments[create]
        return attached

    def element(self, wanted: ElementLike) -> Element:
        """Return the node for "a" or "^a" and the output for "a:0". Raises GraphError if this graph has none."""
        if isinstance(wanted, str):
            name, port = split_name(wanted)
            return self[name] if port is None or port == CONTROL else self._checked(Output(self[name], port))
        if not isinstance(wanted, Node | Output):
            if not hasattr(wanted, "as_graph_element"):
                raise GraphError("unknown-name", f"a {type(wanted).__name__} is not a node, a tensor or a name")
            wanted = wanted.as_graph_element()
        if (wanted if isinstance(wanted, Node) else wanted.node) not in self._nodes:
            raise GraphError("unknown-name", f"{wanted.name!r} is not an element of this graph")
        return wanted if isinstance(wanted, Node) else self._checked(wanted)

    def node(self, wanted: ElementLike) -> Node:
        """Return a node, or the node of a tensor."""
        element = self.element(wanted)
        return element if isinstance(element, Node) else element.node

    def output(self, wanted: ElementLike) -> Output:
        """Return a tensor, or the first output of a node."""
        element = self.element(wanted)
        return self._checked(Output(element)) if isinstance(element, Node) else element

    @staticmethod
    def _checked(output: Output) -> Output:
        signature = output.node.find_signature()
        if signature is not None and output.port >= (count := len(signature.output_dtypes)):
            message = f"there is no tensor {output.name!r}: the node has {plural(count, 'output')}"
            raise GraphError("unknown-name", message, output.node.location)
        return output

    def readers(self, node: Node) -> Collection[Node]:
        """Return the nodes that read or wait for `node`. The result is live: copy it before changing edges."""
        return self._reader_index().readers(node)

    def out_edges(self, node: Node) -> list[Edge]:
        """Return the data and control edges that start at `node`."""
        return self._reader_index().out_edges(node)

    def missing_nodes(self) -> list[Node]:
        """Return the stand-ins for names that inputs mention but no node has."""
        return [node for node in self._missing.values() if self.readers(node)]

    def unique_name(self, name: str) -> str:
        """Return `name` if no node has it, else with a free suffix `_1`, `_2`, ..."""
        candidate = name
        while candidate in self._by_name:
            self._suffixes[name] = suffix = self._suffixes.get(name, 0) + 1
            candidate = f"{name}_{suffix}"
        return candidate

    def add_node(
        self,
        name: str,
        op: str,
        inputs: Iterable[Output] = (),
        attrs: Mapping[str, Any] = NO_ATTRS,
        control_inputs: Iterable[Node] = (),
        device: str = "",
    ) -> Node:
        """Add a node under a free, legal name. Attrs are Python values or AttrValues. The op is not checked."""
        self._require_free(name)
        node = NewNode(self, name, op, self._as_attrs(op, attrs), device)
        node.inputs, node.control_inputs = tuple(inputs), tuple(control_inputs)
        self._require_own(node.inputs, node.control_inputs)
        self.adopt([node])
        return node

    def adopt(self, nodes: Collection[Node], connect: Callable[[], None] | None = None) -> None:
        """Add nodes that were made for this graph. Their names are not judged.

        They are wired already, or else by `connect`, which can look them up by name.
        """
        for node in nodes:
            if self._by_name.setdefault(node.name, node) is not node:
                self._repeated.add(node.name)
        if connect is not None:
            connect()
        for node in nodes:
            node.__class__ = Node
        self._nodes.update(dict.fromkeys(nodes))
        for index in (self._index, self._colocations):
            if index is not None:
                for node in nodes:
                    index.add(node)
        self._changed()

    def function_body(self, name: str, body: Graph | None = None) -> Graph:
        """Return an empty graph, or the one given, as the body of a function that shares this graph's library."""
        body = body or Graph()
        body.header, body.library, body.function_name = self.header, self.library, name
        return body

    def stand_in(self, name: str) -> Node:
        """Return the node that stands in for a missing one."""
        return self._missing.get(name) or self._missing.setdefault(name, Node(self, name, MISSING_OP))

    def update_node(
        self,
        node: Node,
        *,
        op: str | None = None,
        inputs: Iterable[Output] | None = None,
        control_inputs: Iterable[Node] | None = None,
        attrs: Mapping[str, Any] | None = None,
        device: str | None = None,
    ) -> None:
        """Change the given parts of a node. `attrs` replace all its attrs. Its readers go on reading it."""
        self._require_own((), [node])
        for text in (op, device):
            if not isinstance(text, str | None):
                raise GraphError("bad-argument", f"an op or a device is a string, not {text!r}", node.location)
        attrs = node.attrs if attrs is None else self._as_attrs(op or node.op, attrs)
        if inputs is not None or control_inputs is not None:
            data = node.inputs if inputs is None else tuple(inputs)
            control = node.control_inputs if control_inputs is None else tuple(dict.fromkeys(control_inputs))
            self._require_own(data, control)
            index = self._index if node in self._nodes else None
            if index is not None:
                index.take_out(node)
            set_field(node, "inputs", data)
            set_field(node, "control_inputs", control)
            set_field(node, "spelling", None)
            if index is not None:
                index.add(node)
        if op is not None and op != node.op:
            set_field(node, "op", op)
            set_field(node, "extra", b"")  # A recorded full type describes the old op.
        if attrs is not node.attrs:
            set_field(node, "attrs", attrs)
            if self._colocations is not None:
                self._colocations.add(node)
        if device is not None:
            set_field(node, "device", device)
        self._edited()

    def redirect(self, tensors: Mapping[Output, Output], controls: Mapping[Node, Iterable[Node]] = {}) -> None:
        """Make all readers of each tensor read another, and all that wait for a node wait for others, at once."""
        controls = {old: tuple(new) for old, new in controls.items()}
        self._require_own(tensors.values(), [node for nodes in controls.values() for node in nodes])
        sources = (*(output.node for output in tensors), *controls)
        for reader in dict.fromkeys(reader for source in sources for reader in self.readers(source)):
            self.update_node(
                reader,
                inputs=[tensors.get(output, output) for output in reader.inputs],
                control_inputs=[new for old in reader.control_inputs for new in controls.get(old, (old,))],
            )

    def rename(self, names: Mapping[Node, str], *, mentions: bool = True) -> None:
        """Rename nodes, all at once. Edges follow, and so do colocations, signatures, collections and savers.

        Without `mentions` only the edges follow, for when other nodes are to take the old names.
        """
        self._require_present(names)
        seen: set[str] = set()
        for name in names.values():
            if name in seen:
                raise GraphError("duplicate-name", f"two nodes would be named {name!r}")
            seen.add(name)
            if self._by_name.get(name) not in names:
                self._require_free(name)
        if mentions:
            self._rename_mentions({node.name: name for node, name in names.items() if self.get(node.name) is node})
        freed = [self._forget_name(node) for node in names]
        for node, name in names.items():
            set_field(node, "name", name)
            self._by_name[name] = node
        self._pass_on(freed)
        self._edited()

    def remove_nodes(self, nodes: Iterable[Node]) -> None:
        """Remove nodes. Raises GraphError if one that stays still reads one of them."""
        removed = dict.fromkeys(nodes)
        self._require_present(removed)
        for node in removed:
            for reader in self.readers(node):
                if reader not in removed:
                    raise GraphError("node-in-use", f"it cannot be removed: {reader.name!r} reads it", node.location)
        self._discard(removed)

    @contextmanager
    def adding(self) -> Iterator[None]:
        """Take back the nodes and functions that the block adds, and its change of versions, if it fails."""
        count, library = len(self._nodes), self.library.snapshot()
        versions = self.versions.SerializeToString() if self.header.HasField("versions") else None
        try:
            yield
        except BaseException:
            self._discard(self.nodes_from(min(count, len(self))))
            self.library.restore(library)
            self.header.ClearField("versions")
            if versions is not None:
                self.versions.MergeFrom(proto.VersionDef.FromString(versions))
            raise

    @contextmanager
    def as_default(self) -> Iterator[Graph]:
        """Make this the graph that ops are built in, imported into and run from during the block."""
        with activated(self):
            yield self

    @staticmethod
    def from_graph_def(graph_def: Any) -> Graph:
        """Return the graph of a GraphDef (ours or TensorFlow's) or of its bytes, exactly as it is and unjudged."""
        return decode_graph(graph_def, Graph())

    def as_graph_def(self) -> proto.GraphDef:
        """Return the nodes and functions as a new message. Raises GraphError if protobuf cannot hold them."""
        return as_graph_def(self)

    def clone(self) -> Graph:
        """Return an independent graph with the same content. The weights are shared, not copied."""
        return clone_graph(self, Graph())

    def as_networkx(self) -> networkx.MultiDiGraph[Node]:
        """Return a frozen, live view for networkx's algorithms.

        Its vertices are the nodes. An edge's key is the target's input slot, and its "port" the source's output
        port, -1 for a control edge. Writing to it raises NetworkXError; `to_networkx` gives a copy to edit.
        """
        from graphtool.graph.networkx_view import live_view

        return live_view(self)

    def to_networkx(
        self, *, inline: bool = False, control_edges: bool = True, back_edges: bool = True
    ) -> networkx.MultiDiGraph[str]:
        """Return the whole model as an editable network of plain data, keyed by node name.

        A node has "op", "device", "attrs", and the inferred "dtypes" and "shapes". An edge has "slot" and "port", -1
        for a control edge. `inline` puts the functions' bodies in place of their calls. The other options leave out
        the control edges, and the edges that close a loop.
        """
        from graphtool.network.exporting import to_network

        return to_network(self, inline=inline, control_edges=control_edges, back_edges=back_edges)

    @staticmethod
    def from_networkx(network: networkx.DiGraph[str]) -> Graph:
        """Return the graph of a network such as `to_networkx` gives. A subgraph gets placeholders where it was cut.

        Raises GraphError for a network that stands for no graph. The graph itself is not judged.
        """
        from graphtool.network.importing import from_network

        return from_network(network)

    def _require_free(self, name: str) -> None:
        if not isinstance(name, str) or not is_legal(name):
            raise GraphError("illegal-name", f"{name!r} is not a legal node name", hint=LEGAL_NAMES)
        if name in self._by_name:
            raise GraphError("duplicate-name", f"a node named {name!r} exists already")

    def _require_own(self, tensors: Iterable[object], nodes: Iterable[object]) -> None:
        for ends, kind in ((tensors, Output), (nodes, Node)):
            for end in ends:
                if not isinstance(end, Node | Output) or not isinstance(end, kind):
                    hint = f"look it up with graph.{kind.__name__.lower()}(...)"
                    raise GraphError("bad-argument", f"{end!r} is no {kind.__name__}", hint=hint)
                if end.graph is not self:
                    raise GraphError("unknown-name", f"{end.name!r} is not an element of this graph")

    def _require_present(self, nodes: Collection[Node]) -> None:
        self._require_own((), nodes)
        for node in nodes:
            self.element(node)

    def _as_attrs(self, op: str, attrs: Mapping[str, Any]) -> Attrs:
        if isinstance(attrs, Attrs):
            return attrs
        spec = self.library.find_spec(op)
        return NO_ATTRS.updated(attrs, spec.attr_kinds if spec else {})

    def _reader_index(self) -> ReaderIndex:
        if self._index is None:
            self._index = ReaderIndex(self._nodes)
        return self._index

    def _rename_mentions(self, names: Mapping[str, str]) -> None:
        if self.meta is not None:
            rename_mentions(self.meta, names)
        if self._colocations is None:
            self._colocations = ColocationIndex(self._nodes)
        for node in self._colocations.take(names):
            if node in self._nodes:
                self.update_node(node, attrs=with_colocation_renamed(node.attrs, names))
                self._colocations.add(node)

    def _discard(self, nodes: Collection[Node]) -> None:
        for node in nodes:
            del self._nodes[node]
            if self._index is not None:
                self._index.forget(node)
        self._pass_on([self._forget_name(node) for node in nodes])
        self._edited()

    def _forget_name(self, node: Node) -> str:
        if self._by_name.get(node.name) is node:
            del self._by_name[node.name]
        return node.name

    def _pass_on(self, freed: list[str]) -> None:
        """Let each of these names mean the first node that still has it."""
        if not self._repeated.isdisjoint(freed):
            for node in self._nodes:
                self._by_name.setdefault(node.name, node)

    def _changed(self) -> None:
        self.revision += 1
        if self.function_name is not None:
            self.library.note_change(self.function_name)

    def _edited(self) -> None:
        self._changed()
        self.edit_revision += 1


def as_graph(graph: Graph | networkx.DiGraph[str]) -> Graph:
    """Return a graph itself, or the graph of a network. Whoever has a network has imported networkx."""
    if isinstance(graph, getattr(sys.modules.get("networkx"), "Graph", ())):
        return Graph.from_networkx(cast("networkx.DiGraph[str]", graph))
    return cast(Graph, graph)
