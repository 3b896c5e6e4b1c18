"""What each variable of a While is for, as its functions show."""

from typing import NamedTuple

from graphtool.graph.function import Function
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import descendants
from graphtool.matching.constants import constant_behind, elements_of
from graphtool.ops.traits import ADDITIONS


class Collector(NamedTuple):
    """A list to which each iteration adds one `item`: at the value of the variable `counter`, or else at its end."""

    item: Output
    counter: int | None
    grows: bool


class LoopRoles:
    """Variables go by their index. A counter goes up by one in each iteration.

    `bounds` are the pairs of a counter and a tensor of the condition, if all that the condition asks is that each such
    counter be less than its bound, and no bound changes.
    """

    def __init__(self, condition: Function, body: Function) -> None:
        self._condition = condition
        self._indices = {Output(node): index for index, node in enumerate(body.arguments)}
        nexts = [behind_identities(node.inputs[0]) for node in body.results]
        self.invariants = {index for index, tensor in enumerate(nexts) if self._indices.get(tensor) == index}
        self.counters = {index for index, tensor in enumerate(nexts) if self._counts(tensor.node, index)}
        found = ((index, self._collector(tensor.node, index)) for index, tensor in enumerate(nexts))
        self.collectors = {index: each for index, each in found if each is not None}
        self.bounds = self._bounds()

    def _variable(self, tensor: Output) -> int | None:
        return self._indices.get(behind_identities(tensor))

    def _counts(self, node: Node, index: int) -> bool:
        if node.op not in ADDITIONS or Output(node).dtype.name not in ("int32", "int64"):
            return False
        for variable, step in (node.inputs, node.inputs[::-1]):
            value = elements_of(constant_behind(step))
            if self._variable(variable) == index and value is not None and value.tolist() == 1:
                return True
        return False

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
        counter, grows = self._variable(node.inputs[1]), node.signature.attrs["resize_if_index_out_of_bounds"]
        return Collector(node.inputs[2], counter, grows) if counter in self.counters else None

    def _bounds(self) -> list[tuple[int, Output]] | None:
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
            if node.op not in ("Less", "Greater"):
                return None
            counter, bound = node.inputs if node.op == "Less" else node.inputs[::-1]
            if (index := indices.get(behind_identities(counter), -1)) not in self.counters or bound.node in varying:
                return None
            bounds.append((index, bound))
        return sorted(bounds, key=lambda pair: (pair[0], pair[1].name))


def behind_identities(tensor: Output) -> Output:
    for _ in tensor.graph:  # A broken graph may have a ring of them.
        if tensor.node.op != "Identity" or not tensor.node.inputs:
            break
        tensor = tensor.node.inputs[0]
    return tensor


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
