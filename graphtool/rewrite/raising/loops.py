"""A while frame as a While."""

from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.ops.traits import EXITS
from graphtool.rewrite.raising import bodies
from graphtool.rewrite.raising.bodies import Unraisable
from graphtool.rewrite.raising.regions import Loop, is_invariant, variable_ends
from graphtool.rewrite.raising.uses import Analysis

_IRREGULAR = "its nodes are not wired as those of tf.while_loop are"


class LoopPlan:
    """A loop that can be raised. The While has its variables first, and then its invariants. Raises Unraisable."""

    def __init__(self, loop: Loop, analysis: Analysis) -> None:
        self._analysis = analysis
        self._enters = [node for node in loop.enters if node in analysis.live]
        nodes = [node for node in loop.nodes if node in analysis.live]
        self.results = [node for node in nodes if node.op in EXITS]
        inner = [node for node in (*self._enters, *nodes) if node.op not in EXITS]
        for node in inner:
            bodies.require_movable(node, analysis)
        if not loop.is_regular or loop.choice is None or any(analysis.regions.of[node] is None for node in nodes):
            raise Unraisable(_IRREGULAR)
        self._condition = loop.choice.predicate.node
        self._variables = {node: ends for node in nodes if (ends := variable_ends(node))}
        self._switches = [node for node in loop.choice.switches if node in analysis.live]
        self._check_wiring()
        bodies.require_values(node.inputs[0] for node in self._enters)
        switches = set(self._switches)
        self._pivots = [node for node in nodes if bodies.is_pivot(node) and node.inputs[0].node in switches]
        self._backs = [back for _, back in self._variables.values()]
        skeleton = {*self._enters, *self._variables, *switches, *self._pivots, *self._backs, self._condition}
        members = {node for node in inner if node not in skeleton}
        bodies.require_flat(members)
        self._test, self._body = (_cone(ends, members) for ends in ([self._condition], self._backs))
        self._check_cones(loop, members)
        if not analysis.may_run_together(self.results):
            raise Unraisable(bodies.SEPARATE)

    def _check_wiring(self) -> None:
        decision, switches = Output(self._condition), set(self._switches)
        is_plain = (
            not any(node.control_inputs for node in (*self._variables, *switches, *self.results))
            and not any(self._analysis.is_read(Output(merge, 1)) for merge in self._variables)
            and all(node.inputs[0].node in self._variables and node.inputs[1] == decision for node in switches)
            and all(node.inputs[0].node in switches for node in self.results)
            and all(node in switches for node in self._analysis.readers(self._condition))
            and all(
                variable_ends(node) for _, back in self._variables.values() for node in self._analysis.readers(back)
            )
        )
        if not is_plain:
            raise Unraisable(_IRREGULAR)

    def _check_cones(self, loop: Loop, members: set[Node]) -> None:
        """Raise Unraisable unless the loop's nodes divide into a test and a body.

        What is outside the body's branch runs once more than the body, and before both the test and the body.
        """
        region_of = self._analysis.regions.of
        if len({*self._test, *self._body}) < len(members):
            raise Unraisable(_IRREGULAR)
        for node in self._body:
            if region_of[node] is loop.frame and bodies.is_stateful(node):
                raise Unraisable(f"its body needs {node.name!r}, which is stateful and runs with its condition")

    def apply(self) -> Node:
        graph, scope = self._analysis.graph, bodies.scope_of(self._condition)
        inside = {merge: [Output(merge)] for merge in self._variables}
        for switch in self._switches:
            inside[switch.inputs[0].node].append(Output(switch, 1))
        for pivot in self._pivots:
            inside[pivot.inputs[0].node.inputs[0].node].append(Output(pivot))
        invariants: dict[Output, list[Output]] = {}
        for enter in filter(is_invariant, self._enters):
            invariants.setdefault(enter.inputs[0], []).append(Output(enter))
        arguments = [(enter.inputs[0], inside[merge]) for merge, (enter, _) in self._variables.items()]
        arguments += invariants.items()
        nexts = [*(back.inputs[0] for back in self._backs), *(tensors[0] for tensors in invariants.values())]
        waits = [source for back in self._backs for source in back.control_inputs]
        decision = self._condition
        attrs = {
            "T": [outer.dtype for outer, _ in arguments],
            "cond": bodies.add_function(
                graph, f"{scope}_cond", self._test, arguments, decision.inputs, decision.control_inputs
            ),
            "body": bodies.add_function(graph, f"{scope}_body", self._body, arguments, nexts, waits),
            "output_shapes": [None] * len(arguments),  # Without them, TensorFlow takes it that no shape changes.
            "parallel_iterations": self._enters[0].attrs.of_kind("parallel_iterations", "int", 10),
        }
        node = graph.add_node(
            graph.unique_name(f"{scope}/While"),
            "While" if any(map(bodies.is_stateful, [*self._test, *self._body])) else "StatelessWhile",
            [outer for outer, _ in arguments],
            attrs,
            dict.fromkeys(source for enter in self._enters for source in enter.control_inputs),
            decision.device,
        )
        ports = {merge: port for port, merge in enumerate(self._variables)}
        bodies.hand_on({end: [Output(node, ports[end.inputs[0].node.inputs[0].node])] for end in self.results})
        return node


def _cone(ends: list[Node], members: set[Node]) -> list[Node]:
    """Return the members that these nodes need within one iteration."""

    def inner_sources(node: Node) -> list[Node]:
        return [source for source in node.sources() if source in members]

    return list(ancestors([source for end in ends for source in inner_sources(end)], inner_sources))
