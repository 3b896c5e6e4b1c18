"""Finding the TensorArrays that can be lists.

An array changes in place, and its float `flow` only orders its ops. A list is a value, and takes the flow's place. The
two agree if every op is given a flow that comes after all the writes before it.
"""

from collections.abc import Iterator

from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import descendants
from graphtool.ops.traits import CONSTANTS, ENTERS, EXITS, MERGES, NEXT_ITERATIONS, SWITCHES
from graphtool.rewrite.raising.bodies import Unraisable
from graphtool.rewrite.raising.lists import READS, WRITES, ListWriter
from graphtool.rewrite.raising.regions import Region, is_invariant, variable_ends
from graphtool.rewrite.raising.uses import Analysis

CREATORS = frozenset({"TensorArrayV2", "TensorArrayV3"})
_CARRYING = SWITCHES | ENTERS | {"Identity"}
_ROUTING = _CARRYING | MERGES | EXITS | NEXT_ITERATIONS


def raise_arrays(analysis: Analysis) -> tuple[list[Node], dict[Node, str]]:
    """Return the nodes that now make lists, and why each other array stays."""
    arrays, left = [], {}
    for creator in [node for node in analysis.graph if node.op in CREATORS]:
        try:
            arrays.append(_Array(creator, analysis))
        except Unraisable as reason:
            left[creator] = str(reason)
    for array in arrays:
        array.apply()
    return [array.creator for array in arrays], left


def _passed(node: Node) -> tuple[Output, ...]:
    """Return the inputs that a routing node hands on."""
    return node.inputs if node.op in MERGES else node.inputs[:1]


class _Array:
    """An array's ops, and the nodes that route its handle and its flow. Raises Unraisable."""

    def __init__(self, creator: Node, analysis: Analysis) -> None:
        self.creator, self._analysis = creator, analysis
        self._carriers: list[Node] = []  # Of the handle.
        self._ops: dict[Node, None] = {}
        self._routers: dict[Node, None] = {}  # Of the flow.
        self._starts: set[Output] = {Output(creator, 1)} if creator.op == "TensorArrayV3" else set()
        self._follow_handle()
        self._follow_flow()
        for node in (creator, *self._carriers, *self._routers, *self._ops):
            is_reached = node in analysis.uses.fed or (node in analysis.pinned and node.op not in READS)
            if is_reached:
                raise Unraisable(f"{node.name!r}, which gives its handle or flow, is fetched or fed")
            if node.find_signature() is None or analysis.regions.of[node] is None:
                raise Unraisable(f"{node.name!r}, which uses it, is in no whole cond or loop")
        self._check_order()

    def _follow_handle(self) -> None:
        graph, dtype = self.creator.graph, self.creator.attrs.get("dtype")
        sources = [self.creator]
        for source in sources:  # It grows while it is read.
            for _, port, reader, slot in graph.out_edges(source):
                if source is self.creator and port != 0:
                    continue
                is_carrier = reader.op in _CARRYING
                if slot == 0 and port >= 0 and (reader.op in READS or reader.op in WRITES):
                    self._ops[reader] = None
                    if reader.attrs.get("dtype", reader.attrs.get("T", dtype)) != dtype:
                        raise Unraisable(f"{reader.name!r} uses it with another dtype")
                elif slot == 0 and port >= 0 and is_carrier and not reader.control_inputs:
                    sources.append(reader)
                else:
                    raise Unraisable(f"{reader.name!r}, a {reader.op}, takes its handle")
        self._carriers = sources[1:]
        regions = self._analysis.regions
        for node in self._ops:
            if regions.shared(node.inputs[1:], node.control_inputs) is not regions.of[node]:
                raise Unraisable(f"only its handle puts {node.name!r} in its branch")

    def _follow_flow(self) -> None:
        """Walk back from each op, and on from each flow. Neither walk may leave the array."""
        graph, regions = self.creator.graph, self._analysis.regions
        pending = [*self._starts, *(node.inputs[-1] for node in self._ops)]
        pending += (Output(node) for node in self._ops if node.op in WRITES)
        seen: set[Node] = set()
        for tensor in pending:  # It grows while it is read.
            node = tensor.node
            if self.creator.op == "TensorArrayV2" and node.op in CONSTANTS:
                if (
                    regions.of[node] is not regions.of[self.creator]
                    or node.control_inputs != self.creator.control_inputs
                ):
                    raise Unraisable(f"its first flow {node.name!r} is made elsewhere")
                self._starts.add(tensor)  # Other arrays may share it.
                continue
            if node.op in _ROUTING and not (node.op in MERGES and self._analysis.is_read(Output(node, 1))):
                self._routers[node] = None
            elif tensor not in self._starts and not (node in self._ops and node.op in WRITES):
                raise Unraisable(f"it is given {tensor.name!r} as a flow")
            if node not in seen:
                seen.add(node)
                pending += _passed(node) if node in self._routers else ()
                edges = (edge for edge in graph.out_edges(node) if edge.port >= (node is self.creator))
                pending += self._flows_after(edges)

    def _flows_after(self, edges: Iterator[tuple[Node, int, Node, int]]) -> Iterator[Output]:
        for source, _, reader, slot in edges:
            if reader.op in _ROUTING and slot < len(_passed(reader)):
                yield Output(reader)
            elif reader not in self._ops or slot != len(reader.inputs) - 1:
                raise Unraisable(f"{reader.name!r}, a {reader.op}, reads the flow of {source.name!r}")

    def _check_order(self) -> None:
        """Go through the graph as it could run. A flow's age is the position of the last write that it has seen."""
        regions = self._analysis.regions
        position = regions.position
        # A flow that goes round a loop, or stays the same in it, must have seen the writes of the whole iteration.
        events = [(position[node], 1, node) for node in (*self._ops, *self._routers)]
        repeated = (n for n in self._routers if n.op in NEXT_ITERATIONS or (n.op in ENTERS and is_invariant(n)))
        events += ((regions.loop_of[node].end, -_depth(regions.of[node]), node) for node in repeated)
        ages = {tensor.node: -1 for tensor in self._starts}
        writes: dict[Region, int] = {}  # The last in each region, from the oldest to the newest.

        def require_current(flow: Output, region: Region | None, user: Node) -> None:
            seen = (at for where, at in reversed(writes.items()) if region is None or not where.excludes(region))
            if ages.get(flow.node, -2) < next(seen, -1):
                raise Unraisable(f"{user.name!r} is given a flow from before an earlier write")

        for at, is_own, node in sorted(events, key=lambda event: event[:2]):
            region = regions.of[node]
            if is_own <= 0:
                require_current(Output(node), region, node)
            elif node in self._ops:
                require_current(node.inputs[-1], region, node)
                if node.op in WRITES and region is not None:
                    writes.pop(region, None)
                    ages[node] = writes[region] = at
            elif node.op in MERGES or node.op in EXITS:
                ends = variable_ends(node)
                for flow in [Output(ends[0])] if ends else node.inputs:
                    require_current(flow, regions.of_tensor(flow), node)
                ages[node] = regions.loop_of[node].end - 1 if node.op in EXITS else at
            else:
                ages[node] = ages.get(node.inputs[0].node, -2)

    def apply(self) -> None:
        graph = self.creator.graph
        writer = ListWriter(self.creator, self._analysis)
        new_list = writer.create()
        for node in (*self._routers, *self._ops):
            if not self._starts.isdisjoint(node.inputs):
                flows = range(len(_passed(node))) if node in self._routers else [len(node.inputs) - 1]
                inputs = [new_list if t in self._starts and slot in flows else t for slot, t in enumerate(node.inputs)]
                graph.update_node(node, inputs=inputs)
        for node in self._routers:
            graph.update_node(node, attrs=node.attrs.updated({"T": new_list.dtype}).without("_class"))
        writer.convert(sorted(self._ops, key=self._analysis.regions.position.__getitem__))
        graph.remove_nodes(descendants(self._carriers))
        if not graph.readers(self.creator):  # The list was made from a tensor.
            graph.remove_nodes([self.creator, self.creator.inputs[0].node])


def _depth(region: Region | None) -> int:
    return 0 if region is None else region.depth
