"""Following one variable through one graph: the nodes that hand it on, read it and update it, and their order."""

from collections.abc import Iterable
from functools import cached_property

from graphtool.graph.calls import call_sites
from graphtool.graph.function import RESULT
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, descendants
from graphtool.ops.traits import ENTERS, FORWARDERS, SWITCHES, V1_CONTROL_FLOW, WHILES
from graphtool.rewrite.freezing.updates import is_update
from graphtool.splice.variable_reads import needs_variable

# The outputs of the v1 Switch and Enter nodes by which a tensor came into its branch or loop, outermost first.
Route = tuple[Output, ...]


class Uses:
    """`starts` are tensors of one graph that stand for one variable. Those in `routes` all do.

    `takers` read or update it at the given input slots. `untraced` hand it on in a way that cannot be followed.
    """

    def __init__(self, starts: Iterable[Output]) -> None:
        self.routes: dict[Output, Route] = dict.fromkeys(starts, ())
        self.forwarders: dict[Node, list[int]] = {}
        self.takers: dict[Node, list[int]] = {}
        self.returns: list[Node] = []
        self.untraced: list[Node] = []
        pending = list(self.routes)
        for tensor in pending:  # It grows while it is read.
            for edge in tensor.graph.out_edges(tensor.node):
                if edge.port == tensor.port:
                    for output, route in self._take(edge.target, edge.slot, self.routes[tensor]).items():
                        pending += [] if output in self.routes else [output]
                        self.routes.setdefault(output, route)

    def _take(self, node: Node, slot: int, route: Route) -> dict[Output, Route]:
        """Note one edge, and return the node's outputs that stand for the variable too."""
        if node.op == RESULT and node.attrs["T"].kind == "resource":
            self.returns.append(node)
            return {}
        if not takes_variable(node, slot):
            self.takers.setdefault(node, []).append(slot)
            return {}
        if node.op not in FORWARDERS:
            self.takers.setdefault(node, []).append(slot)
            ports = [slot] if node.op in WHILES else [0] if is_update(node) and node.outputs and not slot else []
            return {Output(node, port): route for port in ports}
        self.forwarders.setdefault(node, []).append(slot)
        routes = (node.op in SWITCHES and len(node.outputs) == 2) or (
            node.op in ENTERS and node.attrs.get("is_constant", False)
        )
        if node.op in V1_CONTROL_FLOW and not routes:
            self.untraced.append(node)
        outputs = [Output(node, slot)] if node.op == "IdentityN" else node.outputs
        return {each: (*route, each) if routes else route for each in outputs if needs_variable(each.dtype)}


def takes_variable(node: Node, slot: int) -> bool:
    """Whether an input must be a handle or a ref. Any other reads a ref's value."""
    signature = node.find_signature()
    return signature is not None and slot < len(signature.input_dtypes) and needs_variable(signature.input_dtypes[slot])


class Writers:
    """Tells which nodes may update a variable, themselves or in their functions."""

    def __init__(self, graph: Graph) -> None:
        self._library = graph.library
        self._known: dict[tuple[str, int], bool] = {}

    def among(self, uses: Uses) -> list[Node]:
        return [node for node, slots in uses.takers.items() if any(self._writes(node, slot) for slot in slots)]

    def _writes(self, node: Node, slot: int) -> bool:
        if is_update(node):
            return takes_variable(node, slot)
        pending = self._arguments(node, slot)
        seen = set(pending)
        for name, index in pending:  # It grows while it is read.
            if self._known.get((name, index), True):
                for taker, slots in Uses([Output(self._library[name].arguments[index])]).takers.items():
                    if is_update(taker):
                        return True
                    inner = {each for one in slots for each in self._arguments(taker, one)} - seen
                    pending += inner
                    seen |= inner
        self._known.update(dict.fromkeys(seen, False))
        return False

    def _arguments(self, node: Node, slot: int) -> list[tuple[str, int]]:
        sites = (site for site in call_sites(node) if slot in site.slots and site.function.name in self._library)
        found = ((site.function.name, slot - site.slots.start + site.first_argument) for site in sites)
        return [(name, index) for name, index in found if index < len(self._library[name].arguments)]


class Precedence:
    """Which of some nodes of one graph always finish before which others start."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._bits = {node: 1 << number for number, node in enumerate(dict.fromkeys(nodes))}

    @cached_property
    def _earlier(self) -> dict[Node, int]:
        later = descendants(self._bits)
        order = ancestors(self._bits, lambda node: [source for source in node.sources() if source in later])
        earlier = dict.fromkeys(order, 0)
        is_changed = True
        while is_changed:  # The edges that close v1 loops take more than one round.
            is_changed = False
            for node in order:
                bits = 0
                for source in node.sources():
                    bits |= earlier.get(source, 0) | self._bits.get(source, 0)
                is_changed |= bits != earlier[node]
                earlier[node] = bits
        return earlier

    def precedes(self, first: Node, second: Node) -> bool:
        return bool(self._earlier[second] & self._bits[first])

    def rank(self, node: Node) -> int:
        """Return a number that is higher for a node than for any which precedes it."""
        return self._earlier[node].bit_count()
