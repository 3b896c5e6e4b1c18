"""What plans are made of: steps, and the values that pass between them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from graphtool.diagnostics import Location
from graphtool.graph.node import Node, Output
from graphtool.opdefs.spec import Signature
from graphtool.ops.context import Ref
from graphtool.tensors.dtypes import DType


class Value:
    """A result that one step or argument defines, or a constant. It is None while its step is skipped."""

    __slots__ = ("constant", "is_ref")

    def __init__(self, constant: Any = None, *, is_ref: bool = False) -> None:
        self.constant = constant
        self.is_ref = is_ref


TRUE, FALSE = Value(True), Value(False)


class Operation(NamedTuple):
    """What is known of a step's kernel. Nodes with the same op and attrs share it, unless it keeps state."""

    signature: Signature
    is_pure: bool
    is_built_in: bool  # False for a kernel that the user registered, which no fast path may replace.

    @property
    def op(self) -> str:
        return self.signature.spec.name


class Loop(NamedTuple):
    """The nodes of a v1 loop's step: its Enters with the values that they take, and the Exit of each output."""

    nodes: list[Node]
    entries: dict[Node, Value]
    exits: list[Node]


@dataclass(slots=True, eq=False)
class Step:
    """One call, from a value per input to a value per output. It is skipped unless its guard is true."""

    call: Callable[..., Sequence[Any]]
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    guard: Value | None
    location: Location
    operation: Operation | None = None  # None for the executor's own bookkeeping.
    node: Node | None = None
    loop: Loop | None = None  # Only of a loop that is entered and left in the usual way.

    def nodes(self) -> list[Node]:
        return self.loop.nodes if self.loop else [self.node] if self.node else []

    def typed_inputs(self) -> Iterable[tuple[Value, DType]]:
        """Return what its nodes take, constants too."""
        if self.loop is not None:
            return [(value, Output(enter).dtype) for enter, value in self.loop.entries.items()]
        return zip(self.inputs, self.operation.signature.input_dtypes if self.operation else ())

    def typed_outputs(self) -> Iterable[tuple[Value, DType]]:
        if self.loop is not None:
            return zip(self.outputs, (Output(node).dtype for node in self.loop.exits))
        return zip(self.outputs, self.operation.signature.output_dtypes if self.operation else ())

    def reads(self) -> tuple[Value, ...]:
        return self.inputs if self.guard is None else (*self.inputs, self.guard)


class Computation(Protocol):
    """A step, or several that have been fused."""

    @property
    def outputs(self) -> tuple[Value, ...]: ...

    def reads(self) -> tuple[Value, ...]: ...


def read_ref(ref: Ref) -> tuple[Any]:
    """Return a ref's present value, as a step's outputs."""
    return (ref.read(),)


def free_values(steps: Sequence[Step], arguments: Sequence[Value], results: Sequence[Value]) -> list[Value]:
    """Return what the steps or the results need from outside, constants aside."""
    defined = {*arguments, *(value for step in steps for value in step.outputs)}
    used = dict.fromkeys((*(value for step in steps for value in step.reads()), *results))
    return [value for value in used if value not in defined and value.constant is None]


def last_uses(steps: Sequence[Computation], results: Sequence[Value]) -> list[list[Value]]:
    """Return for each step the values that nothing needs after it."""
    needed = set(results)
    finished: list[list[Value]] = []
    for step in reversed(steps):
        finished.append([])
        for value in (*step.reads(), *step.outputs):
            if value not in needed and value.constant is None:
                needed.add(value)
                finished[-1].append(value)
    return finished[::-1]
