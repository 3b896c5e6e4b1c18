"""Telling whether two parts of a model compute the same, without running them.

A tensor's fingerprint is a hash of how it is computed. Node names, identities, devices and recorded shapes are no part
of it, and a call has the fingerprint of its inlined body. Equal fingerprints mean equal values; unequal ones prove
nothing.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

from graphtool import proto
from graphtool.graph.calls import call_graph, call_sites, callee, callers_in, reachable_functions
from graphtool.graph.effects import has_effect
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model.resources import resource_of
from graphtool.opdefs.attrs import Attrs
from graphtool.ops.traits import COPIES, GRADIENT_MARKS, IDENTITIES, NEXT_ITERATIONS, PLACEHOLDERS

_IGNORED_ATTRS = ("_output_shapes", "_class", "_handle_dtypes", "_handle_shapes", "_has_manual_control_dependencies")
_IDENTITIES = IDENTITIES - GRADIENT_MARKS - COPIES  # Those can change what a caller computes.
# A function that is deeper than this, or whose inlined size is far above the library's, is hashed as it is written.
_MOST_DEPTH = 50
_MOST_GROWTH = 20


class Computation(NamedTuple):
    """`effects` stands for what the results do not show: updates, checks and the bodies of v1 loops."""

    results: tuple[bytes, ...]
    effects: frozenset[bytes]


def fingerprint(*parts: object) -> bytes:
    return blake2b(repr(parts).encode(), digest_size=16).digest()


class Fingerprints:
    """Calls are followed into the functions of `graph`, whichever graph their nodes are in."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._attrs: dict[tuple[str, Attrs], bytes] = {}
        self._calls: dict[tuple[str, tuple[bytes, ...]], Computation] = {}
        self._definitions: dict[str, bytes] = {}

    def of(
        self, tensors: Sequence[Output], given: Mapping[Output, bytes] = {}, ops: Iterable[Node] = ()
    ) -> Computation:
        """Return what a step computes that fetches `tensors` and runs `ops`. Those `given` are not computed."""
        fed = {tensor.node for tensor in given}

        def sources(node: Node) -> list[Node]:
            waits = (source for source in node.control_inputs if source not in fed)
            return [*(tensor.node for tensor in node.inputs if tensor not in given), *waits]

        known, effects = dict(given), set[bytes]()
        nodes: dict[Node, bytes] = {}

        def of_tensor(tensor: Output) -> bytes:
            return known.get(tensor) or fingerprint(nodes.get(tensor.node), tensor.port)

        for node in ancestors([*(tensor.node for tensor in tensors if tensor not in given), *ops], sources):
            inputs = tuple(map(of_tensor, node.inputs))
            called = callee(node)
            if node.op in _IDENTITIES:
                passed = inputs
            elif called is not None and called.name in self._transparent:
                passed, inner = self.of_call(called.name, inputs)
                effects |= inner
            else:
                passed, nodes[node] = (), self._of_node(node, inputs)
                effects.update([nodes[node]] if has_effect(node) or node.op in NEXT_ITERATIONS else ())
            for port, value in enumerate(passed):
                known.setdefault(Output(node, port), value)
        return Computation(tuple(map(of_tensor, tensors)), frozenset(effects))

    def of_call(self, name: str, arguments: tuple[bytes, ...]) -> Computation:
        if (name, arguments) not in self._calls:
            function = self._graph.library[name]
            given = dict(zip(map(Output, function.arguments), arguments))
            results = [tensor for result in function.results for tensor in result.inputs]
            self._calls[name, arguments] = self.of(results, given, [function.effects])
        return self._calls[name, arguments]

    def _of_node(self, node: Node, inputs: tuple[bytes, ...]) -> bytes:
        if (node.op, node.attrs) not in self._attrs:
            naming = (site.attr for site in call_sites(node) if site.attr and not site.function.attrs)
            attrs = node.attrs.without(*_IGNORED_ATTRS, *naming)
            digest = blake2b(b"".join((node.spec.without_defaults(attrs) if node.spec else attrs).encoded()))
            self._attrs[node.op, node.attrs] = digest.digest()
        identity = node.name if node.op in PLACEHOLDERS and not node.inputs else resource_of(node)
        functions = [self._of_function(site.function.name) for site in call_sites(node)]
        return fingerprint(node.op, self._attrs[node.op, node.attrs], inputs, identity, functions)

    def _of_function(self, name: str) -> bytes:
        """Return the fingerprint of a branch or a loop's body, for whatever arguments."""
        if name not in self._transparent:
            return self._with_callees(name)
        count = len(self._graph.library[name].arguments)
        results, effects = self.of_call(name, tuple(fingerprint("argument", index) for index in range(count)))
        return fingerprint(results, sorted(effects))

    def _with_callees(self, name: str) -> bytes:
        if name not in self._definitions:
            digest = blake2b()
            for each in sorted(reachable_functions(self._graph, [name])):
                digest.update(as_written(self._graph.library.definition(each)))
            self._definitions[name] = digest.digest()
        return self._definitions[name]

    @cached_property
    def _transparent(self) -> "_Inlinable":
        return _Inlinable(self._graph)


class _Inlinable:
    """The functions that can be followed in time that is linear in the library's size."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        library = graph.library
        self._limit = _MOST_GROWTH * sum(len(library.definition(name).node_def) + 1 for name in library)
        self._extents: dict[str, tuple[float, float]] = {}

    def __contains__(self, name: str) -> bool:
        library = self._graph.library
        if name not in library or library.definition(name).signature.attr:
            return False
        if name not in self._extents:
            self._measure(name)
        size, depth = self._extents[name]
        return size <= self._limit and depth <= _MOST_DEPTH

    def _measure(self, root: str) -> None:
        import networkx

        endless = (float("inf"), float("inf"))  # A callee that is not measured yet closes a recursion.
        for name in networkx.dfs_postorder_nodes(call_graph(self._graph), root):
            if name not in self._extents:
                body = self._graph.library[name].body
                sites = (site for node in callers_in(body) for site in call_sites(node))
                inner = [self._extents.get(site.function.name, endless) for site in sites]
                size, depth = sum(size for size, _ in inner), max((depth for _, depth in inner), default=0)
                self._extents[name] = min(len(body) + size, self._limit + 1), depth + 1


def as_written(definition: proto.FunctionDef) -> bytes:
    """Return a fingerprint of a function's own nodes, not of those in the functions that it calls."""
    digest = blake2b(repr((sorted(definition.ret.items()), sorted(definition.control_ret.values()))).encode())
    digest.update(
        repr(
            [(arg.name, arg.type) for arg in (*definition.signature.input_arg, *definition.signature.output_arg)]
        ).encode()
    )
    for node in sorted(definition.node_def, key=lambda node: node.name):
        digest.update(repr((node.name, node.op, list(node.input))).encode())
        for name in sorted(node.attr.keys() - _IGNORED_ATTRS):
            digest.update(name.encode() + node.attr[name].SerializeToString(deterministic=True))
    return digest.digest()
