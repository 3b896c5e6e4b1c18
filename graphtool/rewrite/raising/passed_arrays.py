"""Making lists of the TensorArrays that go into an If, a Case, a While or a call, as those of `map_fn` do.

The list takes the flow's place, under the same condition as in `arrays`. The handle's edges carry the empty list, which
nothing reads, so that every function keeps its arguments and results in their places.
"""

from collections.abc import Collection, Iterable, Iterator

from graphtool.graph.calls import CallSite, call_sites, calling
from graphtool.graph.function import RESULT, Function
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, descendants
from graphtool.ops.traits import CALLS, CASES, IFS, WHILES
from graphtool.rewrite.freezing.retyping import ABOUT_HANDLES, Value, retype_arg, retype_lists, taking_values
from graphtool.rewrite.raising.bodies import Unraisable, free_function_name
from graphtool.rewrite.raising.lists import READS, WRITES, ListWriter
from graphtool.rewrite.raising.uses import Analysis, Uses
from graphtool.tensors import dtypes

_CALLERS = CALLS | CASES | IFS | WHILES
_MOST_FUNCTIONS = 64  # For one array. Each is copied, and calls can be recursive or multiply.
_LIST = Value("list", dtypes.variant, None)

Ports = tuple[set[int], set[int]]  # Those with the handle, and those with a flow.


def raise_passed_array(creator: Node, analysis: Analysis) -> bool:
    """Return False for an array that goes into no function. Raises Unraisable, and then changes nothing."""
    if creator.op != "TensorArrayV3" or not any(node.op in _CALLERS for node in creator.graph.readers(creator)):
        return False
    handle, flow = creator.outputs
    passage = _Passage(creator, creator.graph, [handle], [flow], iter(range(_MOST_FUNCTIONS)))
    uses, carried = analysis.uses, passage.handles | passage.flows
    for node in (creator, *passage.nodes):
        is_pinned = node in analysis.pinned and node.op not in READS and node.op not in _CALLERS
        if is_pinned or node in uses.fed or any(x in carried and x in uses.tensors for x in node.outputs):
            raise Unraisable(f"{node.name!r}, which gives its handle or flow, is fetched or fed")
    writer = ListWriter(creator, analysis)
    passage.retype()
    creator.graph.redirect({flow: handle})
    writer.create()
    writer.convert(passage.ops)
    return True


class _Passage:
    """An array's way through one graph or body, from the tensors that bring its handle and its newest flow."""

    def __init__(
        self, creator: Node, graph: Graph, handles: Iterable[Output], flows: Iterable[Output], budget: Iterator[int]
    ) -> None:
        if next(budget, None) is None:
            raise Unraisable("it goes into too many functions")
        self._creator, self._graph, self._budget = creator, graph, budget
        self.handles, self.flows = set(handles), set(flows)
        self._newest = set(self.flows)
        self.writes = False
        self.nodes: dict[Node, Ports] = {}  # With the slots at which they take it.
        self._results: dict[Node, Ports] = {}  # Of those that hand it on.
        reached = descendants(tensor.node for tensor in self.handles | self.flows)
        for node in ancestors(graph):
            if node in reached and any(slots := self._among(node.inputs)):
                self.nodes[node] = slots
                self._visit(node, slots)

    @property
    def ops(self) -> list[Node]:
        return [node for node in self.nodes if node.op in READS or node.op in WRITES]

    def _among(self, tensors: Collection[Output]) -> Ports:
        handles, flows = ({at for at, x in enumerate(tensors) if x in kind} for kind in (self.handles, self.flows))
        return handles, flows

    def _require_newest(self, node: Node) -> None:
        if any(x in self.flows and x not in self._newest for x in node.inputs):
            raise Unraisable(f"{node.name!r} is given a flow from before an earlier write")

    def _visit(self, node: Node, slots: Ports) -> None:
        if node.op == RESULT and self._graph is not self._creator.graph:
            return
        if node.find_signature() is None:
            raise Unraisable(f"{node.name!r}, whose op or attrs are unknown, takes it")
        self._require_newest(node)
        if node.op in ("Identity", "IdentityN"):
            ports, writes = slots, False
        elif node.op in _CALLERS:
            ports, writes = self._called(node, slots)
        elif (node.op in READS or node.op in WRITES) and slots == ({0}, {len(node.inputs) - 1}):
            if node.attrs.get("dtype", node.attrs.get("T")) not in (None, self._creator.attrs.get("dtype")):
                raise Unraisable(f"{node.name!r} uses it with another dtype")
            ports, writes = (set(), {0} if node.op in WRITES else set()), node.op in WRITES
        else:
            raise Unraisable(f"{node.name!r}, a {node.op}, takes its handle or its flow")
        self._results[node] = ports
        handles, flows = ({Output(node, port) for port in each} for each in ports)
        self.handles |= handles
        self.flows |= flows
        self._newest = flows if writes else self._newest | flows
        self.writes |= writes

    def _called(self, node: Node, slots: Ports) -> tuple[Ports, bool]:
        """Return the ports at which a caller gives the array back, and whether it writes."""
        given, writes = [slots] if node.op in WHILES else [], False
        for site in call_sites(node):
            function = self._function(site)
            inner = self._inside(site, function, slots)
            for result in function.results:
                inner._require_newest(result)
            ports = inner._among([result.inputs[0] for result in function.results])
            if site.role != "condition":
                given.append(ports)
            elif inner.writes or any(ports):
                raise Unraisable(f"the condition of {node.name!r} writes it or returns it")
            writes |= inner.writes
        if not given or any(ports != given[0] for ports in given) or (node.op not in CALLS | WHILES and 0 in slots[1]):
            raise Unraisable(f"{node.name!r} gives another tensor back in its place")
        return given[0], writes

    def _function(self, site: CallSite) -> Function:
        library, name = self._graph.library, site.function.name
        if name in library and not library.definition(name).signature.attr:
            function = library[name]
            fits = site.role == "condition" or len(function.results) == len(site.node.outputs)
            if fits and len(function.arguments) == len(site.slots) and all(each.inputs for each in function.results):
                return function
        raise Unraisable(f"the function {name!r}, which takes it, is missing, declares attrs or does not fit")

    def _inside(self, site: CallSite, function: Function, slots: Ports) -> "_Passage":
        arguments = dict(zip(site.slots, map(Output, function.arguments)))
        handles, flows = ([x for slot, x in arguments.items() if slot in each] for each in slots)
        return _Passage(self._creator, function.body, handles, flows, self._budget)

    def retype(self) -> None:
        """Let the nodes that hand the array on carry lists. Callers get copies of their functions, wholly converted."""
        for node, slots in self.nodes.items():
            if node.op == "Identity":
                self._graph.update_node(node, attrs=node.attrs.without(*ABOUT_HANDLES).updated({"T": dtypes.variant}))
            elif node.op == "IdentityN" or node.op in _CALLERS:
                taken, given = (dict.fromkeys(set.union(*each), _LIST) for each in (slots, self._results[node]))
                copies = [(site, self._converted(site, slots, given)) for site in call_sites(node)]
                self._graph.update_node(node, attrs=calling(node, copies)[1])
                retype_lists(node, taken, given)

    def _converted(self, site: CallSite, slots: Ports, ports: Iterable[int]) -> str:
        library, name = self._graph.library, free_function_name(self._graph, f"{site.function.name}_with_list")
        taken = {index: _LIST for index, slot in enumerate(site.slots) if slot in slots[0] | slots[1]}
        definition = taking_values(library.definition(site.function.name), name, taken)
        for port in () if site.role == "condition" else ports:
            retype_arg(definition.signature.output_arg[port], dtypes.variant)
        library.put(definition)
        self._budget = iter(range(_MOST_FUNCTIONS))  # The first walk has stayed within it.
        inner = self._inside(site, library[name], slots)
        inner.retype()
        ListWriter(self._creator, Analysis(library[name].body, Uses([], True))).convert(inner.ops)
        return name
