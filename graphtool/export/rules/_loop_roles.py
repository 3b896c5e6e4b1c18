"""What each variable of a While is for, as its functions show."""

from typing import NamedTuple

from graphtool.graph.function import Function
from graphtool.graph.node import Node, Output
from graphtool.graph.routing import origin_behind
from graphtool.graph.traversal import descendants
from graphtool.matching.constants import constant_behind, elements_of
from graphtool.ops.traits import ADDITIONS

# The step with which the first operand of a comparison comes to fail it.
_DIRECTIONS = {"Less": 1, "LessEqual": 1, "Greater": -1, "GreaterEqual": -1}


class Progression(NamedTuple):
    """An index that moves by `stride` in each iteration. It is `offset` plus each variable times its factor."""

    factors: dict[int, int]
    offset: int
    stride: int


class Collector(NamedTuple):
    """A list to which each iteration adds one `item`: at `place`, or else at its end."""

    item: Output
    place: Progression | None
    grows: bool


class Bound(NamedTuple):
    """A loop goes on until a counter reaches `limit`, a tensor of the condition, or passes it if `is_inclusive`."""

    counter: int
    limit: Output
    is_inclusive: bool


class LoopRoles:
    """Variables go by their index. `steps` has the constant that each iteration adds to each, or else 0.

    `bounds` is None unless the condition asks nothing but those.
    """

    def __init__(self, condition: Function, body: Function) -> None:
        self._condition = condition
        self._indices = {Output(node): index for index, node in enumerate(body.arguments)}
        nexts = [behind_identities(node.inputs[0]) for node in body.results]
        self.invariants = {index for index, tensor in enumerate(nexts) if self._indices.get(tensor) == index}
        self.steps = [self._step(tensor.node, index) for index, tensor in enumerate(nexts)]
        found = ((index, self._collector(tensor.node, index)) for index, tensor in enumerate(nexts))
        self.collectors = {index: each for index, each in found if each is not None}
        self.bounds = self._bounds()

    def _variable(self, tensor: Output) -> int | None:
        return self._indices.get(behind_identities(tensor))

    def _step(self, node: Node, index: int) -> int:
        """Return the constant that a node adds to an integer variable, or 0 if it does anything else."""
        if (node.op not in ADDITIONS and node.op != "Sub") or Output(node).dtype.name not in ("int32", "int64"):
            return 0
        for variable, step in (node.inputs, node.inputs[::-1])[: 1 if node.op == "Sub" else 2]:
            value = elements_of(constant_behind(step))
            if self._variable(variable) == index and value is not None and value.shape == ():
                return -int(value) if node.op == "Sub" else int(value)
        return 0

    def _progression(self, index: Output) -> Progression | None:
        """An index may be a variable that steps, or its sum with or difference from another or a constant."""
        node = behind_identities(index).node
        signs = (1, -1) if node.op == "Sub" else (1, 1)
        factors: dict[int, int] = {}
        offset = 0
        for sign, term in zip(signs, node.inputs if node.op in ADDITIONS or node.op == "Sub" else [index]):
            variable, value = self._variable(term), elements_of(constant_behind(term))
            if variable is not None and (variable in self.invariants or self.steps[variable]):
                factors[variable] = factors.get(variable, 0) + sign
            elif value is not None and value.shape == ():
                offset += sign * int(value)
            else:
                return None
        stride = sum(factor * self.steps[variable] for variable, factor in factors.items())
        return Progression(factors, offset, stride) if stride else None

    def _collector(self, node: Node, index: int) -> Collector | None:
        if node.op not in ("TensorListSetItem", "TensorListPushBack") or self._variable(node.inputs[0]) != index:
            return None
        is_private = (
            final_readers(behind_identities(node.inputs[0])) == [node]
            and len(final_readers(Output(node))) == 1
            and not final_readers(Output(self._condition.arguments[index]))
        )
        if not is_private or node.op == "TensorListPushBack":
            return Collector(node.inputs[1], None, True) if is_private else None
        place, grows = self._progression(node.inputs[1]), node.signature.attrs["resize_if_index_out_of_bounds"]
        return Collector(node.inputs[2], place, grows) if place and (place.stride == 1 or not grows) else None

    def _bounds(self) -> list[Bound] | None:
        function = self._condition
        indices = {Output(node): index for index, node in enumerate(function.arguments)}
        changing = [tensor.node for tensor, index in indices.items() if index not in self.invariants]
        changing += (node for node in function.body if node.spec is not None and node.spec.is_stateful and node.inputs)
        varying = descendants(changing)
        terms, bounds = [behind_identities(function.results[0].inputs[0]).node], []
        for node in terms:  # It grows while it is read.
            if node.op == "LogicalAnd":
                terms += {behind_identities(tensor).node for tensor in node.inputs}.difference(terms)
                continue
            if node.op not in _DIRECTIONS:
                return None
            found = [
                Bound(index, limit, node.op.endswith("Equal"))
                for sign, (counter, limit) in ((1, node.inputs), (-1, node.inputs[::-1]))
                if (index := indices.get(behind_identities(counter))) is not None
                and self.steps[index] == sign * _DIRECTIONS[node.op]
                and limit.node not in varying
            ]
            if not found:
                return None
            bounds.append(found[0])
        return sorted(bounds, key=lambda bound: (bound.counter, bound.limit.name))


def behind_identities(tensor: Output) -> Output:
    return origin_behind(tensor, {"Identity"})


def final_readers(tensor: Output) -> list[Node]:
    """Return the nodes that read a tensor, looking through Identities."""
    readers, tensors = [], [tensor]
    for each in tensors:  # It grows while it is read.
        for reader in each.graph.readers(each.node):
            if each in reader.inputs and reader.op == "Identity":
                tensors.append(Output(reader))
            elif each in reader.inputs:
                readers.append(reader)
    return readers
