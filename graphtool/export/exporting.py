"""Exporting a model: the library's entry point."""

from __future__ import annotations

import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphtool.diagnostics import Diagnostic, GraphError, Location, Severity, UsageError, listing
from graphtool.export.opsets import DEFAULT_OPSET, OPSETS
from graphtool.export.preparing import Prepared, Request, prepared, requested
from graphtool.graph.graph import ElementLike, Graph, as_graph
from graphtool.model.weights import CheckpointLike
from graphtool.system.atomic import writing_to
from graphtool.system.collector import collector_paused
from graphtool.system.extras import needs_extra

with needs_extra("onnx", "exporting to ONNX"):
    import onnx_ir as ir

from graphtool.export.assembling import assembled
from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.refusals import refusal
from graphtool.export.sizes import name_sizes
from graphtool.export.translation import Translator
from graphtool.export.writing import write_model

if TYPE_CHECKING:
    import networkx


class OnnxModel:
    """An exported model. `model` is its `onnx_ir.Model`, and `warnings` say what it does differently.

    `inputs` and `outputs` map each key to its name in the ONNX model. That is the key itself, unless an input and an
    output have the same one.
    """

    def __init__(self, request: Request, opset: int) -> None:
        self._request, self._prepared = request, prepared(request)
        b = translator(self._prepared, opset)
        self.inputs = {key: b.unique_name(key) for key in self._prepared.inputs}
        self.outputs = {key: b.unique_name(key) for key in self._prepared.outputs}
        tensors = translated(b, self._prepared, self.inputs)
        faults = []
        for key, tensor in self._prepared.outputs.items():
            try:
                b.add_output(self.outputs[key], tensors[tensor])
            except Refusal as error:
                faults.append(Diagnostic("not-exportable", f"the output {key!r}: {error}", tensor.node.location))
                b.graph.outputs.extend(filter(None, [tensors[tensor].source.value]))
        self.model: ir.Model
        self.model, refused = assembled(b)
        if refused or faults:
            raise GraphError.of([*(refusal(refused, request, self._prepared).diagnostics if refused else ()), *faults])
        name_sizes(self.model)
        self.warnings: list[Diagnostic] = [*self._prepared.warnings, *self._renamed()]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, whole or not at all. Weights past 2 GB go into `<path>.data`. Raises FileError."""
        with writing_to(path):
            write_model(self.model, Path(path))

    def _renamed(self) -> list[Diagnostic]:
        if not (renamed := [name for key, name in self.outputs.items() if name != key]):
            return []
        message = f"ONNX cannot give an input and an output one name, so the model gives {listing(renamed)}"
        return [Diagnostic("renamed-output", message, severity=Severity.WARNING)]


@collector_paused()
def to_onnx(
    graph: Graph | networkx.DiGraph[str],
    *,
    signature: str | None = None,
    inputs: Mapping[str, ElementLike] | None = None,
    outputs: Mapping[str, ElementLike] | None = None,
    checkpoint: CheckpointLike | None = None,
    opset: int = DEFAULT_OPSET,
) -> OnnxModel:
    """Freeze a model and translate it to ONNX. It needs the `onnx` extra, and leaves `graph` as it is.

    Give a `signature`, or `inputs` and `outputs` by key, or neither: then the default signature is exported, or else
    the likely outputs. Without `inputs`, they are the placeholders that the outputs need. Raises GraphError with every
    node that ONNX cannot compute exactly, and for state that a step updates.

        to_onnx(load("samples/models/digits.pb"), outputs={"scores": "probabilities"}).save("digits.onnx")
    """
    if opset not in OPSETS:
        raise UsageError("bad-opset", f"the opset must be from {OPSETS[0]} to {OPSETS[-1]}, not {opset}")
    return OnnxModel(requested(as_graph(graph), signature, inputs or {}, outputs or {}, checkpoint), opset)


def translator(model: Prepared, opset: int) -> Translator:
    def resources() -> dict[Hashable, Any]:
        from graphtool.runtime.session import Session

        session = Session(model.graph)
        session.run([model.graph[model.setup]] if model.setup and model.setup in model.graph else [])
        return session.resources

    return Translator(model.graph, opset, resources=resources)


def translated(b: Translator, model: Prepared, names: Mapping[str, str]) -> dict[Any, Tensor]:
    """Add the inputs under these names and all nodes, and return the tensors of the top-level graph."""
    given = {}
    for key, (tensor, fact) in model.inputs.items():
        try:
            added = b.add_input(names[key], fact)
        except Refusal as error:
            location = tensor.node.location if tensor else Location()
            raise GraphError("not-exportable", f"the input {key!r}: {error}", location) from None
        if tensor is not None:
            given[tensor] = added
    return b.translate(model.graph, given, model.outputs.values())
