"""Fusing consecutive element-wise steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from graphtool.runtime.fast.eligible import op_of
from graphtool.runtime.fast.layers import Layer, has_channels_last
from graphtool.runtime.fast.native.elementwise import Formula, elementwise_job
from graphtool.runtime.fast.native.emitter import Job
from graphtool.runtime.fast.native.functions import FUNCTIONS
from graphtool.runtime.fast.numpy_actions import Action, step_actions
from graphtool.runtime.fast.trace import Trace
from graphtool.runtime.fast.workspace import Workspace
from graphtool.runtime.planning.steps import Step, Value

_MAX_STEPS = 32
_MAX_FORMULAS = 48  # In one region, since each needs compiling.


@dataclass(eq=False)
class Chain:
    """Steps in float32 whose results all have one shape. `outputs` are the results that something else reads."""

    steps: Sequence[Step]
    outputs: tuple[Value, ...]

    @property
    def results(self) -> list[Value]:
        return [step.outputs[0] for step in self.steps]

    def reads(self) -> tuple[Value, ...]:
        own = set(self.results)
        return tuple(dict.fromkeys(value for step in self.steps for value in step.inputs if value not in own))

    def numbers(self) -> dict[Value, int]:
        return {value: at for at, value in enumerate((*self.reads(), *self.results))}

    def formula(self) -> Formula:
        numbers = self.numbers()
        return tuple((op_of(step), tuple(numbers[value] for value in step.inputs)) for step in self.steps)


def with_chains(items: Sequence[Step | Layer], trace: Trace) -> list[Step | Layer | Chain]:
    def chain_shape(item: Step | Layer) -> tuple[int, ...] | None:
        if isinstance(item, Step) and op_of(item) in FUNCTIONS and trace.is_float32(item) and has_channels_last(item):
            return trace.shapes[item.outputs[0]]
        return None

    last_readers = {value: item for item in items for value in item.reads()} | dict.fromkeys(trace.outputs)
    chained: list[Step | Layer | Chain] = []
    formulas: set[Formula] = set()
    for shape, group in groupby(items, chain_shape):
        run: list[Any] = list(group)
        for steps in (run[start : start + _MAX_STEPS] for start in range(0, len(run), _MAX_STEPS)):
            if shape is None:
                chained += steps
                continue
            results = (step.outputs[0] for step in steps)
            chain = Chain(steps, tuple(value for value in results if last_readers.get(value) not in steps))
            if len(formulas) < _MAX_FORMULAS:
                formulas.add(chain.formula())
            chained += [chain] if chain.formula() in formulas else steps
    return chained


def chain_jobs(chain: Chain, space: Workspace) -> Iterator[Job | Action]:
    numbers = chain.numbers()
    outputs = {numbers[value]: space.place(value) for value in chain.outputs}
    if job := elementwise_job([space[value] for value in chain.reads()], chain.formula(), outputs):
        yield job
        return
    space.release(chain.outputs)  # Each step places its own.
    for step in chain.steps:
        yield from step_actions(step, space)
    space.release(value for value in chain.results if value not in chain.outputs)
