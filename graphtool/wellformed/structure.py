"""Faults in names, ops, attrs, edges and colocation, in a top-level graph or a function's body."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from graphtool.diagnostics import Diagnostic, GraphError, GuessLimit, listing, plural
from graphtool.graph.colocation import colocated_names
from graphtool.graph.function import BOUNDARY_OPS, CONTROL_RESULT, RESULT
from graphtool.graph.graph import Graph
from graphtool.graph.names import LEGAL_NAMES, are_legal, is_legal
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import SourcesOf, ancestors, forward_sources, illegal_cycles
from graphtool.opdefs.attrs import Attrs
from graphtool.opdefs.registry import GRAPH_VERSION
from graphtool.opdefs.spec import Signature
from graphtool.system.progress import tracked
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType


def structure_faults(graph: Graph, order: Sequence[Node] | None = None) -> Iterator[Diagnostic]:
    """Yield each fault of a graph or body. `order` is `ancestors(graph)`, or the part of it to check."""
    order = list(ancestors(graph)) if order is None else order
    if graph.function_name is None:
        yield from version_faults(graph)
    yield from NodeChecker(graph).faults(order)
    yield from cycle_faults(order)


def node_faults(node: Node) -> Iterator[Diagnostic]:
    """Yield what would stop one node from running: faults in its op, attrs and inputs."""
    return NodeChecker(node.graph).running_faults(node)


def version_faults(graph: Graph) -> Iterator[Diagnostic]:
    versions = graph.versions
    if versions.min_consumer > GRAPH_VERSION:
        message = f"GraphDef min consumer version {versions.min_consumer} above current version {GRAPH_VERSION}"
        yield Diagnostic("bad-version", message, hint="a newer TensorFlow wrote it; export it for an older one")
    if GRAPH_VERSION in versions.bad_consumers:
        yield Diagnostic("bad-version", f"GraphDef disallows consumer version {GRAPH_VERSION}", hint="export it again")
    if versions.producer < 0:
        message = f"GraphDef producer version {versions.producer} below min producer 0"
        yield Diagnostic("bad-version", message, hint="export it again")


def cycle_faults(order: Sequence[Node], sources_of: SourcesOf = forward_sources) -> Iterator[Diagnostic]:
    for cycle in illegal_cycles(order, sources_of):
        message = f"{plural(len(cycle), 'node')} in a cycle: {listing(node.name for node in cycle)}"
        yield Diagnostic(
            "cycle", message, cycle[0].location, "only an edge from NextIteration to Merge may close a loop"
        )


class NodeChecker:
    """Checks the nodes of one graph, reporting each cause once. Readers of a tensor in `replaced` read another."""

    def __init__(self, graph: Graph, replaced: Mapping[Output, Output] = {}) -> None:
        self._graph = graph
        self._replaced = replaced
        self._signatures: dict[Node, Signature | None] = {}
        self._reported: set[tuple[str, str]] = set()
        self._guesses = GuessLimit()
        self._producer = graph.versions.producer

    def faults(self, nodes: Sequence[Node]) -> Iterator[Diagnostic]:
        for node in self._doubtful(nodes):
            yield from self._name_faults(node)
            yield from self._removal_faults(node)
            yield from self.running_faults(node)
            yield from self._colocation_faults(node)

    def running_faults(self, node: Node) -> Iterator[Diagnostic]:
        signature = self._signature(node)
        if signature is None and node.op not in BOUNDARY_OPS and (node.spec or self._is_news("unknown-op", node.op)):
            try:
                with self._guesses:
                    signature = node.signature
            except GraphError as error:
                yield from error.diagnostics
        yield from self._source_faults(node)
        if signature is not None:
            yield from self._input_faults(node, signature)

    def _doubtful(self, nodes: Sequence[Node]) -> Iterator[Node]:
        """Yield the few nodes that deserve a closer look."""
        signatures, replaced, graph = self._signatures, self._replaced.keys(), self._graph
        has_repeats = len(graph.names) < len(graph)
        usual: dict[tuple[str, Attrs], Signature | None] = {}
        all_legal = are_legal([node.name for node in nodes])
        for node in tracked(nodes, "checking nodes"):
            if (signature := usual.get(key := (node.op, node.attrs))) is None:
                signature = usual[key] = self._usual_signature(node)
            if signature is None:
                yield node
                continue
            signatures[node] = signature
            inputs, expected = node.inputs, signature.input_dtypes
            is_sound = len(inputs) == len(expected) and not node.spelling and (all_legal or is_legal(node.name))
            for (source, port), dtype in zip(inputs, expected):
                given = signatures.get(source)
                if given is None or port >= len(offered := given.output_dtypes):
                    is_sound = False
                elif offered[port] is not dtype:
                    is_sound = is_sound and _feeds(offered[port], dtype)
            if (
                not is_sound
                or (has_repeats and graph.get(node.name) is not node)
                or (replaced and not replaced.isdisjoint(inputs))
                or (node.control_inputs and any(source.is_missing for source in node.control_inputs))
            ):
                yield node

    def _usual_signature(self, node: Node) -> Signature | None:
        """Return the signature, unless something may be wrong with the op or the attrs."""
        signature = node.find_signature()
        if signature is None or signature.spec.removed_in is not None or signature.spec.is_retired:
            return None
        return signature if all(map(self._graph.get, colocated_names(node.attrs))) else None

    def _signature(self, node: Node) -> Signature | None:
        if node not in self._signatures:
            self._signatures[node] = node.find_signature()
        return self._signatures[node]

    def _is_news(self, code: str, subject: str) -> bool:
        is_news = (code, subject) not in self._reported
        self._reported.add((code, subject))
        return is_news

    def _guess(self, name: str) -> str | None:
        return self._guesses.did_you_mean(name, self._graph.names)

    def _name_faults(self, node: Node) -> Iterator[Diagnostic]:
        if node.op in BOUNDARY_OPS and self._graph.function_name is not None:
            return
        if not is_legal(node.name) and self._graph.function_name is None:
            yield Diagnostic("illegal-name", "the name contains invalid characters", node.location, LEGAL_NAMES)
        first = self._graph.get(node.name)
        if first is not node and first and first.op not in BOUNDARY_OPS and self._is_news("duplicate-name", node.name):
            message = f"the name is not unique: an earlier {first.op} node has it"
            yield Diagnostic("duplicate-name", message, node.location, "rename or delete one of them")

    def _removal_faults(self, node: Node) -> Iterator[Diagnostic]:
        spec = node.spec
        if spec is None:
            return
        if spec.is_retired:
            message = f"Op type not registered {node.op!r}: only older TensorFlow releases have it"
        elif spec.removed_in is not None and self._producer >= spec.removed_in:
            since = f"it has been removed in version {spec.removed_in}"
            message = f"Op {node.op} is not available in GraphDef version {self._producer}: {since}"
        else:
            return
        if self._is_news("removed-op", node.op):
            yield Diagnostic(
                "removed-op", message, node.location, "`graphtool repair` replaces those that have a replacement"
            )

    def _source_faults(self, node: Node) -> Iterator[Diagnostic]:
        for source in node.sources():
            if source.is_missing and self._is_news("missing-input", source.name):
                hint = self._guess(source.name) or "restore that node, or cut here with `graphtool extract`"
                if source in node.control_inputs:
                    hint += "; if an optimizer removed it, `graphtool repair` mends the control edge"
                yield Diagnostic("missing-input", f"unknown input node {source.name!r}", node.location, hint)
        is_control = [text.startswith("^") for text in node.spelling or ()]
        if is_control != sorted(is_control):
            message = "control dependencies must come after regular dependencies"
            yield Diagnostic("control-before-data", message, node.location, "`graphtool repair` moves them to the end")

    def _input_faults(self, node: Node, signature: Signature) -> Iterator[Diagnostic]:
        if len(node.inputs) != len(signature.input_dtypes):
            yield _count_fault(node, signature)
            return
        for slot, (output, dtype) in enumerate(zip(node.inputs, signature.input_dtypes)):
            output = self._replaced.get(output, output)
            given = self._signature(output.node)
            if given is None:
                continue
            if output.port >= len(given.output_dtypes):
                yield _port_fault(node, output, given)
            elif not _feeds(given.output_dtypes[output.port], dtype):
                yield _type_fault(node, slot, output, dtype)

    def _colocation_faults(self, node: Node) -> Iterator[Diagnostic]:
        for name in colocated_names(node.attrs) if self._graph.function_name is None else ():
            if name not in self._graph and self._is_news("missing-colocation", name):
                message = f"it expects to be colocated with unknown node {name!r}"
                yield Diagnostic("missing-colocation", message, node.location, "`graphtool repair` drops such entries")


def _feeds(given: DType, expected: DType) -> bool:
    return given is expected or given.base is expected


def _count_fault(node: Node, signature: Signature) -> Diagnostic:
    if node.op in (RESULT, CONTROL_RESULT) and node.graph.function_name is not None:
        return Diagnostic("bad-function", "this result has no value", node.location, "add its entry to `ret`")
    expected: Iterable[str] = (dtype.name for dtype in signature.input_dtypes)
    takes = (
        f"{plural(len(signature.input_dtypes), 'input')} ({listing(expected, 8)})" if signature.input_dtypes else "none"
    )
    message = f"expected inputs do not match {plural(len(node.inputs), 'input')} specified: the op takes {takes}"
    cure = "`graphtool repair` makes them control inputs" if node.op == "Const" else f"see `graphtool ops {node.op}`"
    return Diagnostic("input-count", message, node.location, cure)


def _port_fault(node: Node, output: Output, given: Signature) -> Diagnostic:
    source, function_name = output.node, node.graph.function_name
    in_library = function_name is not None and function_name in node.graph.library
    port = node.graph.library[function_name].unresolved.get(output) if function_name and in_library else None
    has = plural(len(given.output_dtypes), "output")
    message = (
        f"connecting to invalid output {output.port if port is None else repr(port)} of source node {source.name!r}"
    )
    return Diagnostic(
        "missing-output", f"{message}, which has {has}", node.location, f"see `graphtool ops {source.op}`"
    )


def _type_fault(node: Node, slot: int, output: Output, expected: DType) -> Diagnostic:
    given = output.dtype
    message = f"input {slot} was passed {given} from {output.name!r} incompatible with expected {expected}"
    if given is expected.base or expected is dtypes.resource:
        hint = "this input needs a variable; if that was frozen, `graphtool repair` mends its readers"
    else:
        hint = "insert a Cast, or correct the node's type attr"
    return Diagnostic("type-mismatch", message, node.location, hint)
