"""Shapes for the inputs that a graph leaves open, found by trying sizes until its shape rules stop objecting."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from math import prod
from typing import NamedTuple

from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.inference.executions import Execution, executions
from graphtool.ops.facts import Fact
from graphtool.tensors.shapes import Shape

Sizes = tuple[int, ...]

# An unknown size after the batch axis: enough for an image to survive five halvings twice over.
UNKNOWN_SIZE = 64
_USUAL_SIZES = (28, 32, 224, 299, 128, 256, 96, 227, 48, 416, 512)
_RANKS = (2, 4, 3, 1, 5)
_MOST_ELEMENTS = 2**26
_MOST_SIZES = 10
_MOST_WORK, _WORK_PER_TRIAL = 150_000, 50  # In nodes looked at.
_NUMBERS = re.compile(r"\[[^]]*\]|\d+")


class _Objection(NamedTuple):
    execution: Execution
    kind: str  # The message without its numbers.


def usual_sizes(shape: Shape) -> Sizes:
    return tuple((UNKNOWN_SIZE if axis else 1) if size is None else size for axis, size in enumerate(shape or ()))


class Fitter:
    """`order` are the nodes of a step. `shapes` is all that is known of its fed tensors, and `sizes` the choice."""

    def __init__(
        self, graph: Graph, order: Collection[Node], shapes: Mapping[Output, Shape], first: Mapping[Output, Sizes] = {}
    ) -> None:
        self._graph, self._order = graph, order
        self._open = {tensor: shape for tensor, shape in shapes.items() if shape is None or None in shape}
        self._accepted: set[Node] = set()  # No choice satisfies these, so running the step will report them.
        self._tried: set[tuple[Node, str]] = set()
        self._work = 0
        self.sizes = {tensor: first.get(tensor) or usual_sizes(shape) for tensor, shape in shapes.items()}

    def fit(self) -> None:
        """Answer the first objection, and then the next, for a bounded effort."""
        while self._open and self._work < _MOST_WORK and (objection := self._objection(self._order, self.sizes)):
            if (better := self._answer(objection)) is None:
                self._accepted.add(objection.execution.node)
            else:
                self.sizes = better

    def executions(self, order: Collection[Node], sizes: Mapping[Output, Sizes]) -> Iterator[Execution]:
        given = {tensor: Fact(dims, dtype=tensor.dtype.base) for tensor, dims in sizes.items()}
        try:
            yield from executions(self._graph, order, given, use_hints=False)
        except GraphError:  # A malformed function. Running the step reports it.
            return

    def _objection(self, order: Collection[Node], sizes: Mapping[Output, Sizes]) -> _Objection | None:
        self._work += len(order) + _WORK_PER_TRIAL
        is_first_filter = any(not shape or None in shape[1:] for shape in self._open.values())
        for each in self.executions(order, sizes):
            self._work += each.visit.outer is not None
            if each.node not in self._accepted:
                if each.fault is not None and each.fault.code == "shape-mismatch":
                    return _Objection(each, _NUMBERS.sub("", each.fault.message))
                if is_first_filter and each.node.op == "Conv2D" and _is_grouped(each):
                    return _Objection(each, "groups")
                if _has_wrong_bias(each):
                    return _Objection(each, "bias")
            is_first_filter &= each.node.op != "Conv2D"
        return None

    def _answer(self, objection: _Objection) -> dict[Output, Sizes] | None:
        """Return sizes that the node takes, or else the first to which it objects for another reason."""
        execution = objection.execution
        self._tried.add((execution.node, objection.kind))
        top = next(iter(execution.visit.calls), execution.node)
        needed = ancestors([top], lambda node: [source for source in node.sources() if source in self._order])
        read = {tensor for node in needed for tensor in node.inputs}
        passed = self._passed_before(needed, execution)
        candidates = [tensor for tensor in self._open if tensor in read or tensor.graph is not self._graph]
        fallback = None
        choices = {x: _choices(self._open[x], self.sizes[x], execution) for x in candidates[::-1]}
        # Both operands of a product may lack a rank, and then neither can be mended alone.
        rankless = [x for x in execution.node.inputs[:2] if x in self._open and not self.sizes[x]]
        together: list[dict[Output, Sizes]] = (
            [dict.fromkeys(rankless, (UNKNOWN_SIZE,) * 2)] if len(rankless) == 2 else []
        )
        for change in chain(together, ({tensor: sizes} for tensor, sizes in _in_turns(choices))):
            if self._work >= _MOST_WORK:
                break
            trial = {**self.sizes, **change}
            found = self._objection(needed, trial)
            if found is None or (found.execution.node is not execution.node and found.execution.node not in passed):
                return trial
            if fallback is None and found.execution.node is execution.node:
                fallback = None if (execution.node, found.kind) in self._tried else trial
        return fallback

    def _passed_before(self, order: Collection[Node], objector: Execution) -> set[Node]:
        passed = set()
        for each in self.executions(order, self.sizes):
            if each.node is objector.node:
                break
            passed.add(each.node)
        return passed


def _is_grouped(convolution: Execution) -> bool:
    """Whether a convolution would be a grouped one at these sizes.

    A filter for one channel also takes 64 of them, as 64 groups. That is never meant for a model's input.
    """
    images, filters = (fact.dims for fact in (*convolution.inputs, Fact(), Fact())[:2])
    if not images or not filters or len(images) != 4 or len(filters) != 4:
        return False
    depth = images[1 if convolution.node.attrs.get("data_format") == "NCHW" else 3]
    return None not in (depth, filters[2]) and depth != filters[2]


def _has_wrong_bias(fused: Execution) -> bool:
    """Whether a fused op's bias does not fit its result.

    As in TensorFlow, a fused op's shape rule does not look at its bias.
    """
    if not fused.node.op.startswith("_Fused") or len(fused.inputs) < 3 or not fused.inputs[1].dims:
        return False
    bias, result = fused.inputs[2].dims, fused.outputs[0].dims if fused.outputs else None
    return bias is not None and result is not None and (len(bias) != 1 or bias[0] not in result)


def _in_turns(choices: Mapping[Output, Iterator[Sizes]]) -> Iterator[tuple[Output, Sizes]]:
    """Yield every tensor's likeliest choice before any one's second."""
    pending = list(choices.items())
    for tensor, remaining in pending:  # It grows while it is read.
        if (sizes := next(remaining, None)) is not None:
            pending.append((tensor, remaining))
            yield tensor, sizes


def _choices(declared: Shape, now: Sizes, objector: Execution) -> Iterator[Sizes]:
    seen = {now}
    for sizes in _proposals(declared, now, objector):
        is_allowed = declared is None or (
            len(sizes) == len(declared) and all(fixed in (None, size) for fixed, size in zip(declared, sizes))
        )
        if is_allowed and sizes not in seen and prod(sizes) <= _MOST_ELEMENTS:
            seen.add(sizes)
            yield sizes


def _proposals(declared: Shape, now: Sizes, objector: Execution) -> Iterator[Sizes]:
    """Yield sizes that might satisfy the node that objects.

    The sizes that a node wants are mostly in sight of it: in its weights, its other operands or a target shape.
    """
    shapes = [tuple(filter(None, fact.dims or ())) for fact in objector.inputs[:4]]
    vectors = (fact.entries() for fact in objector.inputs[1:4] if fact.dtype.is_integer and fact.rank == 1)
    targets = [tuple(size for size in entries if size and size > 0) for entries in vectors if entries]
    targets += [tuple(filter(None, objector.node.attrs.of_kind("shape", "shape") or ()))]
    others = [shape for shape in (*targets, *shapes[1:], *shapes[:1]) if shape]
    wanted = [size for shape in others for size in (*shape[-2:], *shape[:-2])] + [*map(prod, targets)]
    wanted = list(dict.fromkeys(wanted))[:_MOST_SIZES]
    free = [axis for axis in range(len(now)) if declared is None or declared[axis] is None]
    middle = [axis for axis in free if 0 < axis < len(now) - 1]
    had, needs = [*shapes[0], prod(shapes[0])] if shapes else [], [*wanted, *map(prod, others)]

    def scaled(size: int) -> list[int]:
        exact = (size * new // old for old in had[::-1] for new in needs if size * new % old == 0)
        return list(dict.fromkeys(exact))[:_MOST_SIZES]

    def with_size(axes: Collection[int], size: int) -> Sizes:
        return tuple(size if axis in axes else old for axis, old in enumerate(now))

    if objector.node.op != "Conv2D" and objector.node.op != "MatMul":  # Their other operand is a weight.
        yield from others
    yield from (with_size(free[-1:], size) for size in wanted)
    for rank in _RANKS if declared is None else ():
        start = usual_sizes((None,) * rank)
        if rank != len(now):
            yield from ((*start[:-1], size) for size in (*wanted, *now[-1:], UNKNOWN_SIZE))
    yield from (with_size(middle, size) for size in wanted)
    yield from (with_size([axis], size) for axis in free for size in chain(wanted, scaled(now[axis])))
    yield from (with_size(middle, size) for size in chain(scaled(now[middle[0]]) if middle else (), _USUAL_SIZES))
    if declared is None and len(now) != 4:  # Channels first.
        yield from ((1, size, UNKNOWN_SIZE, UNKNOWN_SIZE) for size in wanted)
