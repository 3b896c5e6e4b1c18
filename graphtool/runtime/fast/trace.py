"""What one plain run of a region shows: the shape of every tensor, and the value of those that cannot change."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from graphtool.ops.traits import CONVOLUTIONS, MATRIX_PRODUCTS
from graphtool.runtime.fast.eligible import VIEWS, is_static, op_of
from graphtool.runtime.planning.program import Program
from graphtool.runtime.planning.steps import Step, Value
from graphtool.tensors.arrays import Array

# Work is counted in elements of a plain pass over memory. Unlike a clock, that decides alike on every run.
_WORK_OF_A_CALL = 4000
_PRODUCTS_PER_WORK = 16


class Trace:
    """Runs the steps once. `steps` are then those left after constant folding, and `known` has what was folded."""

    def __init__(
        self, inputs: Mapping[Value, Array], fixed: Sequence[Value], steps: Sequence[Step], outputs: Sequence[Value]
    ) -> None:
        self.outputs = outputs
        self.steps: list[Step] = []
        self.known: dict[Value, Array] = {value: inputs[value] for value in fixed}
        self.known |= _constants(steps)
        self.shapes = {value: array.shape for value, array in (*inputs.items(), *self.known.items())}
        self.dtypes = {value: array.dtype for value, array in (*inputs.items(), *self.known.items())}
        self.results = Program(list(inputs), list(map(self._watched, steps)), outputs).run(*inputs.values())
        self.work = _WORK_OF_A_CALL * len(steps) + sum(map(self._work_of, self.steps))
        read = {*outputs, *(value for step in self.steps for value in step.inputs)}
        self.inputs = [value for value in inputs if value in read and value not in self.known]

    def size(self, value: Value) -> int:
        return prod(self.shapes[value])

    def is_float32(self, step: Step) -> bool:
        """Whether a step is in single precision throughout, and no input or first result of it is empty."""
        return all(self.dtypes[value] == np.float32 and self.size(value) for value in (*step.inputs, step.outputs[0]))

    @property
    def repays_copying(self) -> bool:
        """Whether there is enough to gain for the cost of copying the inputs in and the results out."""
        return sum(self.size(value) for value in (*self.inputs, *self.outputs) if value not in self.known) <= self.work

    def _watched(self, step: Step) -> Step:
        def call(*inputs: Array) -> Sequence[Any]:
            results = step.call(*inputs)
            for value, array in zip(step.outputs, results):
                self.shapes[value], self.dtypes[value] = array.shape, array.dtype
            if is_static(step, self.known):
                self.known.update(zip(step.outputs, map(_read_only, results)))
            else:
                self.steps.append(step)
            return results

        return replace(step, call=call)

    def _work_of(self, step: Step) -> int:
        op, size = op_of(step), sum(map(self.size, step.outputs))
        if op in VIEWS or not size:
            return 0
        if op in CONVOLUTIONS or op in MATRIX_PRODUCTS:
            weights = self.shapes[step.inputs[1]]
            depth: int = prod(weights if op in CONVOLUTIONS else weights[-2:]) // self.shapes[step.outputs[0]][-1]
            return size + size * depth // _PRODUCTS_PER_WORK
        return size


def _constants(steps: Sequence[Step]) -> dict[Value, Array]:
    return {value: value.constant for step in steps for value in step.inputs if value.constant is not None}


def _read_only(array: Array) -> Array:
    """Return a copy, since a kernel's result may be a view of memory that is about to be handed on."""
    frozen = array.copy() if array.flags.writeable else array
    frozen.setflags(write=False)
    return frozen
