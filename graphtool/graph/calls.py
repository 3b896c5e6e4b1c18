"""Which functions a node calls, which of its inputs become which arguments, and the call graph that follows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from graphtool.graph.traversal import reachable
from graphtool.opdefs.attrs import Attrs
from graphtool.opdefs.values import FunctionRef
from graphtool.ops.traits import CALLS, CASES, IFS, WHILES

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
_OPAQUE: tuple[Role, range, int] = ("opaque", range(0), 0)


class CallSite(NamedTuple):
    """One function that a node names. The node's inputs at `slots` become its arguments from `first_argument` on."""

    node: Node
    function: FunctionRef
    role: Role
    slots: range = range(0)
    first_argument: int = 0
    attr: str | None = None  # None for a function that is used as an op.

    @property
    def arguments(self) -> dict[int, Output]:
        """The tensors that the node passes, by the index of the argument."""
        return {index: self.node.inputs[slot] for index, slot in enumerate(self.slots, self.first_argument)}


def call_sites(node: Node) -> list[CallSite]:
    """Return the functions that a node names, as its op and in its attrs, whether the library has them or not.

    An If's are in the order then, else, and a While's in the order condition, body.
    """
    sites, slots = [], range(len(node.inputs))
    if node.op in node.graph.library:
        attrs = {name: entry.message for name, entry in node.attrs.entries.items()}
        sites.append(CallSite(node, FunctionRef(node.op, attrs), "call", slots))
    naming = [entry for entry in node.attrs.entries.values() if entry.kind in ("func", "list(func)")]
    roles, passed, first = _CONVENTIONS.get(node.op, _UNKNOWN)
    if len(naming) > 1:  # A file has its attrs in no fixed order.
        naming.sort(key=lambda entry: ([*roles, entry.name].index(entry.name), entry.name))
    for entry in naming:
        how = (roles[entry.name], slots[passed], first) if entry.name in roles else _OPAQUE
        functions = [entry.value] if entry.kind == "func" else entry.value
        sites += (CallSite(node, function, *how, entry.name) for function in functions if function.name)
    return sites


def called_functions(node: Node) -> list[FunctionRef]:
    return [site.function for site in call_sites(node)]


def callee(node: Node) -> FunctionRef | None:
    """Return the function of a plain call, or None for any other node."""
    if node.op not in CALLS and node.op not in node.graph.library:
        return None
    return next((site.function for site in call_sites(node) if site.role == "call"), None)


def chosen_branch(node: Node, choice: int) -> FunctionRef | None:
    """Return the branch that an If takes for a truth value, or a Case for an index; None if the node lacks it."""
    if node.op in IFS:
        branches = [node.attrs.of_kind(attr, "func") for attr in ("else_branch", "then_branch")]
    else:
        branches = node.attrs.of_kind("branches", "list(func)") or [None]
    branch: FunctionRef | None = branches[choice if 0 <= choice < len(branches) else -1]
    return branch


def calling(node: Node, callees: Iterable[tuple[CallSite, str]]) -> tuple[str, Attrs]:
    """Return the op and attrs with which a node calls, at each of its sites, the function of this name instead."""
    op, references = node.op, dict[str, Any]()
    for site, name in callees:
        function = site.function._replace(name=name)
        if site.attr is None:
            op = name
        elif node.attrs.entries[site.attr].kind == "func":
            references[site.attr] = function
        else:
            references.setdefault(site.attr, []).append(function)
    return op, node.attrs.updated(references)


def callers_in(body: Graph) -> list[Node]:
    """Return the nodes whose op can name a function."""
    takes_functions: dict[str, bool] = {}
    for op in {node.op for node in body}:
        spec = body.library.find_spec(op)
        takes_functions[op] = spec is None or op in body.library or spec.takes_functions
    return [node for node in body if takes_functions[node.op]]


def through_calls(
    nodes: Iterable[Node],
    followed: Callable[[Node], Iterable[FunctionRef]],
    nodes_of: Callable[[FunctionRef], Iterable[Node]],
) -> Iterator[Node]:
    """Yield the nodes, and then `nodes_of` each library function that is `followed` from one, once for each name."""
    groups, entered = [nodes], set[str]()
    for group in groups:  # It grows while it is read.
        for node in group:
            yield node
            for function in followed(node) if node.graph.library else ():
                if function.name in node.graph.library and function.name not in entered:
                    entered.add(function.name)
                    groups.append(nodes_of(function))


def call_graph(graph: Graph) -> networkx.DiGraph[str]:
    """Return the library's functions, with an edge to each function that one names, as a frozen view.

    An edge's "roles" holds the roles in which the function is named. After a function changes, ask again: only that
    function is read anew.
    """
    return graph.library.owner.attachment(_CallGraphCache).current()


def has_nested_calls(graph: Graph) -> bool:
    """Whether the call graph has an edge. Asking does not import networkx."""
    return bool(graph.library) and graph.library.owner.attachment(_CallGraphCache).has_edges()


def calls_in_role(graph: Graph, role: Role) -> networkx.DiGraph[str]:
    """Return a copy of the call graph with only the edges of one role."""
    import networkx

    calls: networkx.DiGraph[str] = networkx.DiGraph()
    calls.add_nodes_from(graph.library)
    calls.add_edges_from(edge for edge, data in call_graph(graph).edges.items() if role in data["roles"])
    return calls


def recursive_groups(calls: networkx.DiGraph[str]) -> list[list[str]]:
    """Return each group of functions that call one another in this call graph, or in this part of one."""
    import networkx

    groups = map(sorted, networkx.strongly_connected_components(calls))
    return sorted(group for group in groups if len(group) > 1 or calls.has_edge(group[0], group[0]))


def callees_first(calls: networkx.DiGraph[str]) -> list[str]:
    """Return the functions that lead to no recursion, each after all that it calls."""
    import networkx

    callers = calls.reverse(copy=False)
    endless = _reached(callers, [name for group in recursive_groups(calls) for name in group])
    return list(networkx.topological_sort(callers.subgraph(set(calls) - endless) if endless else callers))


def functions_under(nodes: Iterable[Node], graph: Graph) -> list[str]:
    """Return the library functions that these nodes may call, directly or not, in the library's order."""
    if not graph.library:
        return []
    return reachable_functions(graph, (name for node in nodes for name, _ in _named_by(node)))


def reachable_functions(graph: Graph, names: Iterable[str]) -> list[str]:
    """Return those of these functions that the library has, and all that they may call, in the library's order."""
    starts = [name for name in dict.fromkeys(names) if name in graph.library]
    return graph.library.in_order(graph.library.owner.attachment(_CallGraphCache).reached(starts)) if starts else []


def functions_above(graph: Graph, names: Iterable[str], within: Iterable[str] | None = None) -> set[str]:
    """Return these functions, and all that may call one of them, directly or through others that are `within`."""
    starts = [name for name in names if name in graph.library]
    if not starts:
        return set()
    calls = call_graph(graph) if within is None else call_graph(graph).subgraph([*starts, *within])
    return _reached(calls.reverse(copy=False), starts)


def _reached(calls: networkx.DiGraph[str], starts: list[str]) -> set[str]:
    import networkx

    return {name for layer in networkx.bfs_layers(calls, starts) for name in layer}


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
        self._named: dict[str, dict[str, set[Role]]] = {}  # By caller, whether the library has it or not.
        self._naming: dict[str, set[str]] = {}  # Who has named something, and is read again when it arrives.
        self._unread = list(self._library)  # In a pickled copy, the original's cache has taken the changes so far.
        self._undrawn: dict[str, None] = {}  # The changes that the network does not show yet.

    def reached(self, starts: list[str]) -> Iterable[str]:
        """Nearly every job asks this, so it does without networkx, which takes as long to import as a small job."""
        self._read_changes()
        return reachable(starts, self._named.__getitem__, self._named)

    def has_edges(self) -> bool:
        self._read_changes()
        return any(name in self._named for named in self._named.values() for name in named)

    def current(self) -> networkx.DiGraph[str]:
        self._read_changes()
        network, view = self._network
        outdated, self._undrawn = self._undrawn, {}
        network.remove_nodes_from(name for name in outdated if name not in self._named)
        network.add_nodes_from(callers := [name for name in outdated if name in self._named])
        for caller in callers:
            named = self._named[caller]
            network.remove_edges_from([(caller, name) for name in network[caller] if name not in named])
            network.add_edges_from((caller, name, {"roles": named[name]}) for name in named if name in self._named)
        return view

    @cached_property
    def _network(self) -> tuple[networkx.DiGraph[str], networkx.DiGraph[str]]:
        import networkx

        network: networkx.DiGraph[str] = networkx.DiGraph()
        return network, network.copy(as_view=True)

    def _read_changes(self) -> None:
        outdated = dict.fromkeys([*self._unread, *self._library.take_changed()])
        self._unread = []
        for name in list(outdated):
            if name not in self._library:
                self._named.pop(name, None)
            elif name not in self._named:
                outdated.update(dict.fromkeys(sorted(self._naming.get(name, ()))))
        for caller in filter(self._library.__contains__, outdated):
            self._named[caller] = self._named_in(caller)
            for name in self._named[caller]:
                self._naming.setdefault(name, set()).add(caller)
        self._undrawn.update(outdated)

    def _named_in(self, caller: str) -> dict[str, set[Role]]:
        pairs: list[tuple[str, Role]]
        if (body := self._library.decoded_body(caller)) is None:
            pairs = list(self._named_in_definition(self._library.definition(caller)))
        else:
            pairs = [(op, "call") for op in dict.fromkeys(node.op for node in body)]
            pairs += (pair for node in callers_in(body) for pair in _named_by(node))
        named: dict[str, set[Role]] = {}
        for name, role in pairs:
            named.setdefault(name, set()).add(role)
        return named

    def _named_in_definition(self, definition: proto.FunctionDef) -> Iterator[tuple[str, Role]]:
        for node in definition.node_def:
            yield node.op, "call"  # Only the ops that are functions become edges.
            spec = None if node.op in self._library else self._library.find_spec(node.op)
            kinds = {} if spec is None else spec.attr_kinds
            roles = _CONVENTIONS.get(node.op, _UNKNOWN).roles
            for attr in node.attr:
                if "func" in kinds.get(attr, "func") and attr != "_output_shapes":
                    value = node.attr[attr]
                    for function in (value.func, *value.list.func):
                        yield function.name, roles.get(attr, "opaque")
                        yield from ((name, "opaque") for inner in function.attr.values() for name in _names_in(inner))
