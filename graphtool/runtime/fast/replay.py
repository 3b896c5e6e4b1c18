"""A region for one set of input shapes, as a list of calls on arrays that never move."""

from collections.abc import Iterator, Sequence
from typing import Any

from graphtool.runtime.fast.layers import Layer, with_layers
from graphtool.runtime.fast.numpy_actions import Action, layer_actions, step_actions
from graphtool.runtime.fast.trace import Trace
from graphtool.runtime.fast.workspace import Workspace
from graphtool.runtime.planning.steps import Step, Value, last_uses
from graphtool.runtime.warming import Blocks
from graphtool.system.collector import collector_paused
from graphtool.tensors.arrays import Array


class Replay:
    """Copies the inputs in, computes everything that is not constant anew, and copies the results out."""

    def __init__(self, inputs: Sequence[Value], trace: Trace, blocks: Blocks) -> None:
        space = Workspace(trace, blocks)
        positions = {value: at for at, value in enumerate(inputs)}
        self._inputs = [(positions[value], space.place(value)) for value in trace.inputs]
        with collector_paused():
            self._actions = list(_numpy_actions(with_layers(trace), space))
        self._outputs = [(space[value], value in trace.known) for value in trace.outputs]

    def run(self, inputs: Sequence[Array]) -> list[Any]:
        for at, array in self._inputs:
            array[...] = inputs[at]
        for action in self._actions:
            action()
        return [array if is_constant else array.copy() for array, is_constant in self._outputs]


def _numpy_actions(items: Sequence[Step | Layer], space: Workspace) -> Iterator[Action]:
    for item, finished in zip(items, last_uses(items, space.trace.outputs)):
        yield from layer_actions(item, space) if isinstance(item, Layer) else step_actions(item, space)
        space.release(finished)
