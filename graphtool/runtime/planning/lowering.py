"""From nodes to a program. Identities and routing ops leave no step behind: they only rename values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from graphtool.diagnostics import GraphError, OpError
from graphtool.graph.node import Node, Output
from graphtool.ops.traits import ENTERS, EXITS, MERGES, NEXT_ITERATIONS, SWITCHES
from graphtool.runtime.kernels import is_constant, is_identity
from graphtool.runtime.planning.guards import Block, Guard, Tensor, condition
from graphtool.runtime.planning.loops import LoopBuilder
from graphtool.runtime.planning.nesting import Scope, nest
from graphtool.runtime.planning.program import Program
from graphtool.runtime.planning.pruning import Pruned
from graphtool.runtime.planning.steps import Loop, Step, Value, read_ref
from graphtool.tensors.shapes import element_count

if TYPE_CHECKING:
    from graphtool.runtime.planning.compiler import Compiler

# A larger constant that may be dead is decoded only if its turn comes.
_EAGER_CONSTANT_ELEMENTS = 4096


def lower(compiler: Compiler, pruned: Pruned, activity: str = "") -> Program:
    """Return the program from the feeds' values to the fetches' values."""
    arguments = {output: Value() for output in pruned.feeds}
    lowering = _Lowering(compiler, arguments)
    top = nest(pruned.nodes, pruned.sources_of)
    lowering.add_scope(top)
    outside_loops = {item for item in top.items if isinstance(item, Node) and item.op not in ENTERS}
    outside_loops.update(node for loop in top.items if isinstance(loop, Scope) for node in _members(loop, EXITS))
    for output in pruned.fetches:
        if output not in arguments and output.node not in outside_loops:
            hint = "fetch one of the loop's Exit nodes, or collect the values in a TensorArray"
            raise GraphError("not-fetchable", "it is inside a loop, so it has no one value", output.node.location, hint)
    results = [lowering.fetch(output) for output in pruned.fetches]
    return compiler.program(list(arguments.values()), lowering.block.steps, results, activity)


def _members(scope: Scope, ops: frozenset[str]) -> list[Node]:
    return [item for item in scope.items if isinstance(item, Node) and item.op in ops]


def _nodes_in(scope: Scope) -> list[Node]:
    return [node for item in scope.items for node in (_nodes_in(item) if isinstance(item, Scope) else [item])]


class _Lowering:
    def __init__(self, compiler: Compiler, feeds: Mapping[Output, Value]) -> None:
        self.block = Block()
        self._compiler = compiler
        self._feeds = {output: Tensor(value) for output, value in feeds.items()}
        self._tensors: dict[Node, Sequence[Tensor]] = {}
        self._guards: dict[Node, Guard | None] = {}  # Under which each node runs; what its control edges carry.

    def add_scope(self, scope: Scope) -> None:
        for item in scope.items:
            if isinstance(item, Scope):
                self._add_loop(item)
            elif item not in self._tensors:  # A loop's own Merges are there already.
                self._add_node(item)

    def fetch(self, output: Output) -> Value:
        tensor = self._tensor(output)
        if tensor.guard is not None:
            self.block.emit(_require_live, [tensor.guard.value], 0, output.node.location)
        return self._read(tensor, None, output.node)

    def _tensor(self, output: Output) -> Tensor:
        return self._feeds.get(output) or self._tensors[output.node][output.port]

    def _define(self, node: Node, tensors: Sequence[Tensor], guard: Guard | None) -> None:
        self._tensors[node], self._guards[node] = tensors, guard

    def _add_node(self, node: Node) -> None:
        for source in node.sources():
            if source.op in NEXT_ITERATIONS:
                message = f"it reads {source.name!r}, a NextIteration, but is no Merge of that and one Enter"
                raise GraphError("frame-mismatch", message, node.location)
        tensors = list(map(self._tensor, node.inputs))
        if node.op in MERGES:
            self._add_merge(node, tensors)
            return
        guards = [*[tensor.guard for tensor in tensors], *map(self._guards.get, node.control_inputs)]
        guard = self.block.all_of(guards, node.location) if any(guards) and node.op != "ControlTrigger" else None
        values = [
            self._read(tensor, guard, node) if tensor.value.is_ref and not dtype.is_ref else tensor.value
            for tensor, dtype in zip(tensors, node.signature.input_dtypes)
        ]
        if node.op in SWITCHES:
            branches = self.block.branches(values[1], len(node.signature.output_dtypes), guard, node.location)
            self._define(node, [Tensor(values[0], branch) for branch in branches], guard)
        else:
            self._define(node, [Tensor(value, guard) for value in self._outputs(node, values, guard)], guard)

    def _outputs(self, node: Node, inputs: list[Value], guard: Guard | None) -> Sequence[Value]:
        if is_identity(node):
            return inputs
        call, operation = self._compiler.kernels.bind(node)
        if is_constant(node) and (known := _decoded(node, call, is_certain=guard is None)):
            return known
        if self._compiler.wrap_kernel is not None:
            call = self._compiler.wrap_kernel(node, call)
        signature = operation.signature
        for value, dtype, source in zip(inputs, signature.input_dtypes, node.inputs):
            if dtype.is_ref and not value.is_ref:
                message = f"it needs {source.name!r} as a variable, but is fed a plain value"
                raise GraphError("bad-feed", message, node.location)
        outputs = tuple([Value(is_ref=dtype.is_ref) for dtype in signature.output_dtypes])
        self.block.steps.append(Step(call, tuple(inputs), outputs, condition(guard), node.location, operation, node))
        return outputs

    def _read(self, tensor: Tensor, guard: Guard | None, reader: Node) -> Value:
        """Return a tensor's plain value. A ref is read here, just before its reader runs."""
        if not tensor.value.is_ref:
            return tensor.value
        return self.block.emit(read_ref, [tensor.value], 1, reader.location, guard)[0]

    def _merge_input(self, merge: Node, tensor: Tensor) -> Tensor:
        return tensor if merge.op == "RefMerge" else Tensor(self._read(tensor, tensor.guard, merge), tensor.guard)

    def _add_merge(self, node: Node, tensors: list[Tensor]) -> None:
        outputs = self.block.merge([self._merge_input(node, tensor) for tensor in tensors], node.location)
        self._define(node, outputs, outputs[0].guard)

    def _add_loop(self, scope: Scope) -> None:
        conditions = _members(scope, frozenset({"LoopCond"}))
        loop = LoopBuilder((conditions or scope.enters)[0].location)
        back_edges = {merge: edge for merge in _members(scope, MERGES) if (edge := self._add_variable(loop, merge))}
        outer, self.block = self.block, loop.body
        self._limit_to_first_iteration(loop, scope, back_edges)
        self.add_scope(scope)
        nexts = [self._merge_input(merge, self._tensor(edge)) for merge, edge in back_edges.items()]
        self.block = outer
        exits = _members(scope, EXITS)
        inside = [self._tensors[node][0] for node in exits]
        left = loop.finish(outer, nexts, inside, self._compiler.program)
        for node, tensor in zip(exits, left):
            self._define(node, [tensor], tensor.guard)
        step, entries = outer.steps[-1], {enter: self._tensors[enter][0] for enter in scope.enters}
        if len(step.outputs) == len(exits) and not any(tensor.guard for tensor in (*entries.values(), *left)):
            step.loop = Loop([*entries, *_nodes_in(scope)], {node: x.value for node, x in entries.items()}, exits)

    def _add_variable(self, loop: LoopBuilder, merge: Node) -> Output | None:
        """If a Merge joins an Enter and a NextIteration, make it a variable of the loop and return the latter."""
        if len(merge.inputs) != 2:
            return None
        at_first = int(merge.inputs[0].node.op in NEXT_ITERATIONS)
        entry, back_edge = merge.inputs[at_first], merge.inputs[1 - at_first]
        if entry.node.op not in ENTERS or back_edge.node.op not in NEXT_ITERATIONS:
            return None
        variable = loop.add_variable(self._merge_input(merge, self._tensor(entry)))
        outputs = [variable]
        if any(Output(merge, 1) in reader.inputs for reader in merge.graph.readers(merge)):
            outputs.append(Tensor(loop.merge_index(at_first, 1 - at_first), variable.guard))
        self._define(merge, outputs, variable.guard)
        return back_edge

    def _limit_to_first_iteration(self, loop: LoopBuilder, scope: Scope, variables: Mapping[Node, Output]) -> None:
        """To any reader but its variable's Merge, an Enter that is not constant is live only once."""
        for enter in scope.enters:
            if enter.signature.attrs["is_constant"] or all(node in variables for node in enter.graph.readers(enter)):
                continue
            (tensor,) = self._tensors[enter]
            guard = self.block.all_of([tensor.guard, loop.first_iteration], enter.location)
            self._define(enter, [Tensor(tensor.value, guard)], guard)


def _decoded(node: Node, call: Any, *, is_certain: bool) -> list[Value] | None:
    """Return a constant's value now, unless that could cost or fail in a branch that is never taken."""
    if is_certain or (element_count(node.attrs["value"].shape) or 0) <= _EAGER_CONSTANT_ELEMENTS:
        try:
            return [Value(*call())]
        except GraphError:
            pass  # Its step raises this again, and names the node.
    return None


def _require_live(is_live: bool | None) -> tuple[()]:
    if not is_live:
        hint = "fetch the Merge that joins the branches, or change the feeds so that this branch is taken"
        raise OpError("it has no value: the tensor is dead, in a branch not taken", hint=hint, code="dead-tensor")
    return ()
