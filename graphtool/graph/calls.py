"""Which functions a node calls, which of its inputs become which arguments, and the call graph that follows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from graphtool.graph.routing import CALLS, CASES, IFS, WHILES
from graphtool.opdefs.values import FunctionRef

if TYPE_CHECKING:
    import networkx

    from graphtool import proto
    from graphtool.graph.graph import Graph
    from graphtool.graph.node import Node, Output

# A "call" runs its function once and in place, so it can be inlined. An "indirect" one runs it in a batch or on
# another device. Of an "opaque" one, such as a dataset's, the arguments are not the node's inputs.
Role = Literal["call", "indirect", "branch", "condition", "body", "opaque"]


class _Convention(NamedTuple):
    roles: dict[str, Role]  # By the attr that names the function.
    inputs: slice = slice(None)  # The node's inputs that are passed on.
    first_argument: int = 0


_CONVENTIONS = {
    **dict.fromkeys(CALLS, _Convention({"f": "call"})),
    **dict.fromkeys(IFS, _Convention({"then_branch": "branch", "else_branch": "branch"}, slice(1, None))),
    **dict.fromkeys(CASES, _Convention({"branches": "branch"}, slice(1, None))),
    **dict.fromkeys(WHILES, _Convention({"cond": "condition", "body": "body"})),
    "For": _Convention({"body": "body"}, slice(3, None), first_argument=1),  # The counter comes first.
    "BatchFunction": _Convention({"f": "indirect"}),
    "RemoteCall": _Convention({"f": "indirect"}, slice(1, None)),
    "TPUPartitionedCall": _Convention({"f": "indirect"}, slice(None, -1)),
}
_UNKNOWN = _Convention({})


class CallSite(NamedTuple):
    """One function that a node names. The node's inputs at `slots` become its arguments from `first_argument` on."""

    node: Node
    function: FunctionRef
    role: Role
    slots: range = range(0)
    first_argument: int = 0

    @property
    def arguments(self) -> dict[int, Output]:
        """The tensors that the node passes, by the index of the argument."""
        return {index: self.node.inputs[slot] for index, slot in enumerate(self.slots, self.first_argument)}


def call_sites(node: Node) -> list[CallSite]:
    """Return the functions that a node names, as its op and in its attrs, whether the library has them or not."""
    sites, slots = [], range(len(node.inputs))
    if node.op in node.graph.library:
        attrs = {name: entry.message for name, entry in node.attrs.entries.items()}
        sites.append(CallSite(node, FunctionRef(node.op, attrs), "call", slots))
    for name, entry in node.attrs.entries.items():
        if (kind := entry.kind) in ("func", "list(func)"):
            roles, passed, first = _CONVENTIONS.get(node.op, _UNKNOWN)
            how = (roles[name], slots[passed], first) if name in roles else None
            for function in [entry.value] if kind == "func" else entry.value:
                if function.name:
                    sites.append(CallSite(node, function, *how) if how else CallSite(node, function, "opaque"))
    return sites


def called_functions(node: Node) -> list[FunctionRef]:
    return [site.function for site in call_sites(node)]


def callee(node: Node) -> FunctionRef | None:
    """Return the function of a plain call, or None for any other node."""
    if node.op not in CALLS and node.op not in node.graph.library:
        return None
    return next((site.function for site in call_sites(node) if site.role == "call"), None)


def callers_in(body: Graph) -> list[Node]:
    """Return the nodes whose op can name a function."""
    takes_functions: dict[str, bool] = {}
    for op in {node.op for node in body}:
        spec = body.library.find_spec(op)
        takes_functions[op] = spec is None or op in body.library or any("func" in k for k in spec.attr_kinds.values())
    return [node for node in body if takes_functions[node.op]]


def call_graph(graph: Graph) -> networkx.DiGraph[str]:
    """Return the library's functions, with an edge to each function that one names. Do not change it.

    An edge's "roles" holds the roles in which the function is named. The result is kept until a function changes.
    """
    return graph.library.owner.attachment(_CallGraphCache).current()


def functions_under(nodes: Iterable[Node], graph: Graph) -> list[str]:
    """Return the library functions that these nodes may call, directly or not, in the library's order."""
    if not graph.library:
        return []
    return reachable_functions(graph, (name for node in nodes for name, _ in _named_by(node)))


def reachable_functions(graph: Graph, names: Iterable[str]) -> list[str]:
    """Return those of these functions that the library has, and all that they may call, in the library's order."""
    starts = [name for name in dict.fromkeys(names) if name in graph.library]
    if not starts:
        return []
    import networkx

    reached = {name for layer in networkx.bfs_layers(call_graph(graph), starts) for name in layer}
    return [name for name in graph.library if name in reached]


def functions_above(graph: Graph, names: Iterable[str]) -> set[str]:
    """Return these functions, and all that may call one of them, directly or not."""
    import networkx

    starts = [name for name in names if name in graph.library]
    return {name for layer in networkx.bfs_layers(call_graph(graph).reverse(copy=False), starts) for name in layer}


def _named_by(node: Node) -> Iterator[tuple[str, Role]]:
    for site in call_sites(node):
        yield site.function.name, site.role
        yield from ((name, "opaque") for value in site.function.attrs.values() for name in _names_in(value))


def _names_in(value: proto.AttrValue) -> Iterator[str]:
    """A function may be handed another in an attr of its own."""
    pending = [value]
    for each in pending:  # It grows while it is read.
        for function in (each.func, *each.list.func) if each.WhichOneof("value") in ("func", "list") else ():
            yield function.name
            pending += function.attr.values()


class _CallGraphCache:
    """Reads FunctionDefs, not bodies: a Keras model has hundreds of functions that no job needs decoded."""

    def __init__(self, graph: Graph) -> None:
        self._library = graph.library
        self._revision = -1
        self._network: Any = None
        self._callees: dict[str, tuple[proto.FunctionDef, dict[str, set[Role]]]] = {}

    def current(self) -> networkx.DiGraph[str]:
        if self._revision != self._library.revision:
            import networkx

            network: networkx.DiGraph[str] = networkx.DiGraph()
            network.add_nodes_from(self._library)
            for caller in self._library:
                found = self._named_in(caller).items()
                network.add_edges_from((caller, name, {"roles": roles}) for name, roles in found if name in network)
            self._network, self._revision = networkx.freeze(network), self._library.revision
        cached: networkx.DiGraph[str] = self._network
        return cached

    def _named_in(self, caller: str) -> dict[str, set[Role]]:
        named: dict[str, set[Role]] = {}
        if (body := self._library.decoded_body(caller)) is not None:
            for name, role in (pair for node in body for pair in _named_by(node)):
                named.setdefault(name, set()).add(role)
            return named
        definition = self._library.definition(caller)
        if caller not in self._callees or self._callees[caller][0] is not definition:
            for name, role in self._named_in_definition(definition):
                named.setdefault(name, set()).add(role)
            self._callees[caller] = definition, named
        return self._callees[caller][1]

    def _named_in_definition(self, definition: proto.FunctionDef) -> Iterator[tuple[str, Role]]:
        for node in definition.node_def:
            yield node.op, "call"  # Only the ops that are functions become edges.
            spec = None if node.op in self._library else self._library.find_spec(node.op)
            kinds = {} if spec is None else spec.attr_kinds
            roles = _CONVENTIONS.get(node.op, _UNKNOWN).roles
            for attr in node.attr:
                if "func" in kinds.get(attr, "func") and attr != "_output_shapes":
                    yield from ((name, roles.get(attr, "opaque")) for name in _names_in(node.attr[attr]))
