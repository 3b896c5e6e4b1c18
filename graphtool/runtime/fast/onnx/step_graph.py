"""Some steps of a program, as a graph again."""

from collections.abc import Mapping, Sequence

from graphtool.graph.cloning import clone_nodes
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.opdefs.attrs import NO_ATTRS, Attrs
from graphtool.ops.facts import Content, Fact
from graphtool.runtime.planning.steps import Step, Value
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.codec import encode_tensor
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape

_SMALL_ELEMENTS = 4096  # Larger constants stay outside the graph, which would copy them.


class StepGraph:
    """`known` has the inputs that are taken for constants, and `shapes` the others. A variable stands for its value.

    Each of `sources` is a placeholder with what it holds, and with its value if that is known or else its input.
    """

    def __init__(
        self, steps: Sequence[Step], known: Mapping[Value, Array], shapes: Mapping[Value, tuple[DType, Shape]]
    ) -> None:
        self.graph = Graph()
        self.sources: dict[Output, tuple[Fact, Value | None]] = {}
        self.step_of: dict[str, Step] = {}  # By the names of its nodes.
        self.tensors: dict[Value, Output] = {}
        self._known, self._shapes = known, shapes
        nodes = [node for step in steps for node in step.nodes()]
        library = nodes[0].graph.library
        self.graph.versions.CopyFrom(nodes[0].graph.versions)
        for name in library.used_by(nodes):
            self.graph.library.put(library.definition(name))
        for number, step in enumerate(steps):
            self._add(step, f"step{number}")

    def _add(self, step: Step, name: str) -> None:
        inputs = [self._tensor(value, dtype) for value, dtype in step.typed_inputs()]
        if step.loop is None:
            assert step.node is not None
            made = [self.graph.add_node(name, step.node.op, inputs, _without_hints(step.node))]
            outputs = made[0].outputs
        else:
            entering = dict(zip(step.loop.entries, inputs))

            def detach(original: Node, clone: Node) -> None:
                clone.attrs, clone.device = _without_hints(original), ""
                if original in entering:
                    clone.inputs, clone.control_inputs = (entering[original],), ()

            names = {node: f"{name}/{node.name}" for node in step.loop.nodes}
            clones = clone_nodes(names, self.graph, adjust=detach)
            self.graph.adopt(made := list(clones.values()))
            outputs = [Output(clones[node]) for node in step.loop.exits]
        self.tensors.update(zip(step.outputs, outputs))
        self.step_of.update(dict.fromkeys((node.name for node in made), step))

    def _tensor(self, value: Value, dtype: DType) -> Output:
        if value not in self.tensors:
            name, array = f"input{len(self.tensors)}", self._known.get(value, value.constant)
            if array is not None and array.size <= _SMALL_ELEMENTS and dtype is not dtypes.resource:
                attrs = NO_ATTRS.updated({"dtype": dtype, "value": encode_tensor(array, dtype)}, {"value": "tensor"})
                self.tensors[value] = Output(self.graph.add_node(name, "Const", attrs=attrs))
                return self.tensors[value]
            held, dims = self._shapes[value] if array is None else (dtypes.as_dtype(array.dtype), array.shape)
            is_variable = dtype is dtypes.resource
            attrs = NO_ATTRS.updated({"dtype": dtype, "shape": () if is_variable else dims}, {"shape": "shape"})
            self.tensors[value] = tensor = Output(self.graph.add_node(name, "Placeholder", attrs=attrs))
            handle = (Content(held, dims),) if is_variable else None
            fact = Fact(dims, dtype=held if is_variable else dtype, value=array, handle=handle)
            self.sources[tensor] = fact, value if array is None else None
        return self.tensors[value]


def _without_hints(node: Node) -> Attrs:
    """Recorded shapes may be stale, and a colocation would name a node that is not there."""
    return node.attrs.without("_output_shapes", "_class")
