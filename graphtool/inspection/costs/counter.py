"""Each executed node's arithmetic, the weights that it is the first to use, and the memory that it fills."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from graphtool.graph.function import ARGUMENT, BOUNDARY_OPS
from graphtool.graph.node import Node, Output
from graphtool.inference.executions import Execution, Visit
from graphtool.inspection.costs.flops import flops_of
from graphtool.inspection.parameters import is_weight
from graphtool.model.resources import resource_of
from graphtool.model.weights import declared_shape
from graphtool.ops import traits
from graphtool.ops.facts import Fact
from graphtool.tensors.shapes import element_count

# These give what they are given, and so fill no memory.
_HANDING_ON = traits.SAME_ELEMENTS | traits.V1_CONTROL_FLOW | {"ReadVariableOp", "PlaceholderWithDefault"}
# What these make of a weight is a weight still, which belongs to the layer that uses it.
_PREPARING_WEIGHTS = frozenset({"Cast", "Dequantize", "FakeQuantWithMinMaxVars", "Transpose"})
_FREE = traits.PLACEHOLDERS | traits.CONSTANTS | traits.VARIABLES | set(BOUNDARY_OPS)


class NodeCost(NamedTuple):
    """What one node costs at one place in a step.

    `path` is its name after the calls that lead to it, and `scope` the layer that it belongs to. `flops` are those of
    all the `times` that it runs, and `activation_bytes` those that it gives each time. A figure is None if it needs a
    size that is unknown. `is_counted` is False in a loop of unknown length, which counts as one iteration.
    """

    node: Node
    path: str
    scope: str
    times: int
    is_counted: bool
    flops: int | None
    parameters: int
    activation_bytes: int | None


@dataclass(eq=False)
class _Buffer:
    size: int
    first: int  # The positions of the nodes that make it and that last read it.
    last: int


class _Weight(NamedTuple):
    identity: Hashable
    elements: int


class CostCounter:
    """Takes the executions of a step in order. `unseen` are the nodes whose work is hidden, such as custom ops."""

    def __init__(self, fed: Iterable[tuple[Output, Fact]]) -> None:
        self.nodes: list[NodeCost] = []
        self.unseen: list[str] = []
        self._fed = {tensor: _Buffer(_bytes_of(fact) or 0, 0, 0) for tensor, fact in fed}
        self._buffers = list(self._fed.values())
        self._held: dict[tuple[Visit, Output], _Buffer | _Weight | None] = {}
        self._claimed: set[Hashable] = set()
        self._prefixes: dict[Visit, tuple[str, str]] = {}
        self._top: Visit | None = None

    def add(self, step: Execution) -> None:
        node, visit = step.node, step.visit
        self._top = visit if visit.outer is None else self._top
        held = [self._behind(visit, tensor) for tensor in node.inputs]
        if step.inner:
            self._return_from(step)
        elif node.op == ARGUMENT and visit.site is not None and visit.outer is not None:
            passed = visit.site.arguments.get(node.attrs["index"])
            self._held[visit, Output(node)] = passed and self._behind(visit.outer, passed)
        elif node.op in _HANDING_ON or (node.op in _PREPARING_WEIGHTS and held and isinstance(held[0], _Weight)):
            for port in range(len(step.outputs)):
                slot = port if node.op == "IdentityN" else 0
                self._held[visit, Output(node, port)] = held[slot] if slot < len(held) else None
        elif node.op in _FREE:
            self._held[visit, Output(node)] = _weight_of(node)
        elif node.op not in traits.SHAPE_READERS or not isinstance(next(iter(held), None), _Weight):
            self._compute(step, held)

    def peak_bytes(self, results: Collection[Output]) -> int:
        """Return the most that the inputs and activations take at once, if each is freed after its last use."""
        end = len(self.nodes)
        for tensor in results:
            if self._top is not None and isinstance(buffer := self._behind(self._top, tensor), _Buffer):
                buffer.last = end
        changes = [0] * (end + 2)
        for buffer in self._buffers:
            changes[buffer.first] += buffer.size
            changes[buffer.last + 1] -= buffer.size
        return max(accumulate(changes))

    def _behind(self, visit: Visit, tensor: Output) -> _Buffer | _Weight | None:
        return self._fed.get(tensor) or self._held.get((visit, tensor))

    def _return_from(self, call: Execution) -> None:
        inner = call.inner[-1]
        assert inner.function is not None
        for port, result in enumerate(inner.function.results):
            for tensor in result.inputs:
                self._held[call.visit, Output(call.node, port)] = self._behind(inner, tensor)

    def _compute(self, step: Execution, held: list[_Buffer | _Weight | None]) -> None:
        node, position, parameters = step.node, len(self.nodes), 0
        for each in held:
            if isinstance(each, _Buffer):
                each.last = position
            elif each is not None and each.identity not in self._claimed:
                self._claimed.add(each.identity)
                parameters += each.elements
        # Their other outputs are for training, or only there to be passed to a gradient.
        kept = step.outputs[: 1 if node.op in traits.FUSED_BATCH_NORMS else None]
        sizes = list(map(_bytes_of, kept))
        for port, size in enumerate(sizes):
            self._buffers.append(_Buffer(size or 0, position, position))
            self._held[step.visit, Output(node, port)] = self._buffers[-1]
        calls, layers = self._prefix(step.visit)
        signature = node.find_signature()
        if signature is None or node.op == "XlaCallModule" or _calls_in_vain(node):
            self.unseen.append(calls + node.name)
        flops = 0 if signature is None else flops_of(node.op, signature.attrs, step.inputs, step.outputs)
        self.nodes.append(
            NodeCost(
                node,
                calls + node.name,
                (layers + node.name).rpartition("/")[0],
                step.times,
                step.is_counted,
                None if flops is None else flops * step.times,
                parameters,
                None if None in sizes else sum(filter(None, sizes)),
            )
        )

    def _prefix(self, visit: Visit) -> tuple[str, str]:
        """Return what precedes a node's name in its path, and in its layer, to which a call adds only its own scope."""
        if visit not in self._prefixes:
            calls = visit.calls
            scopes = (call.name.rpartition("/")[0] for call in calls)
            self._prefixes[visit] = "".join(f"{x.name}/" for x in calls), "".join(f"{x}/" for x in scopes if x)
        return self._prefixes[visit]


def _calls_in_vain(node: Node) -> bool:
    """Whether a node that was not entered is a call.

    A call that made no visit is recursive, or names a function that is not there.
    """
    return any(node.op in ops for ops in (traits.CALLS, traits.IFS, traits.CASES, traits.WHILES, node.graph.library))


def _weight_of(node: Node) -> _Weight | None:
    if node.op in traits.VARIABLES and node.find_signature() is not None:
        return _Weight(resource_of(node), max(element_count(declared_shape(node)) or 0, 0))
    value = node.attrs.of_kind("value", "tensor")
    return _Weight(node, max(element_count(value.shape) or 0, 0)) if value is not None and is_weight(value) else None


def _bytes_of(fact: Fact) -> int | None:
    if not fact.dtype.size:  # Strings and handles have no size that a shape would tell.
        return 0
    count = element_count(fact.dims)
    return None if count is None else count * fact.dtype.size
