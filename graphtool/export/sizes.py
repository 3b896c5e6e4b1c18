"""Names for the sizes that are only known when a model runs."""

import re
from collections.abc import Callable

import onnx_ir as ir
from onnx_ir.passes.common import ShapeInferencePass


def name_sizes(model: ir.Model, unique: Callable[[str], str]) -> None:
    """Name each unknown size of the inputs and outputs. An output's has the name of an input's that it must equal.

    No other two share a name, for a runtime takes that as a promise.
    """
    graph = model.graph
    batched = [value for value in graph.inputs if value.shape and value.shape.is_dynamic(0)]
    for value in graph.inputs:
        _name_rest(value, set(), "batch" if batched == [value] else None, unique)
    if not any(value.shape is None or value.shape.is_dynamic() for value in graph.outputs):
        return
    known = {str(size) for value in graph.inputs for size in value.shape or ()}
    declared = [(value.shape and value.shape.copy()) for value in graph.outputs]
    ShapeInferencePass(check_type=False, strict_mode=False)(model)
    for node in ir.traversal.RecursiveGraphIterator(graph):
        for value in node.outputs:
            if not value.is_graph_output():
                value.type = value.shape = None  # ONNX's guesses for inner tensors would only bind the runtime.
    for value, shape in zip(graph.outputs, declared):
        if shape is not None and value.shape is not None and len(shape) == len(value.shape):
            sizes = (
                new if not isinstance(old, int) and str(new) in known else old for old, new in zip(shape, value.shape)
            )
            shape = ir.Shape(sizes)
        value.shape = shape
        _name_rest(value, known, None, unique)


def _name_rest(value: ir.Value, known: set[str], first: str | None, unique: Callable[[str], str]) -> None:
    if value.shape is not None:
        stem = re.sub(r"\W|^(?=\d)", "_", value.name or "", flags=re.ASCII)
        names = [(first if axis == 0 else None) or unique(f"{stem}_size_{axis}") for axis in range(len(value.shape))]
        value.shape = ir.Shape(
            size if isinstance(size, int) or str(size) in known else name for size, name in zip(value.shape, names)
        )
