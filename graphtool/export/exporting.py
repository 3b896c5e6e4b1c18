"""Exporting a model: the library's entry point."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from graphtool.compare.arrays import DEFAULT_ATOL, DEFAULT_RTOL, compare_arrays
from graphtool.diagnostics import Diagnostic, GraphError, UsageError, listing, loss
from graphtool.export.opsets import DEFAULT_OPSET, OPSETS
from graphtool.export.preparing import Request, prepared, requested
from graphtool.formats.writing import require_replaceable
from graphtool.graph.graph import ElementLike, Graph, as_graph
from graphtool.model.weights import CheckpointLike
from graphtool.ops.traits import NUMERIC_CHECKS, WATCHERS
from graphtool.system.atomic import writing_to
from graphtool.system.collector import collector_paused
from graphtool.system.extras import needs_extra
from graphtool.tensors.arrays import Array

with needs_extra("onnx", "exporting to ONNX"):
    import onnx_ir as ir

from graphtool.export.assembling import assembled, translated, translator
from graphtool.export.building.tensors import Refusal
from graphtool.export.refusals import refusal, shared_keys
from graphtool.export.sizes import name_sizes
from graphtool.export.translation import Translator
from graphtool.export.writing import write_model

if TYPE_CHECKING:
    import networkx


class OnnxModel:
    """An exported model. `model` is its `onnx_ir.Model`, and `warnings` say what it does differently.

    `inputs` and `outputs` map each key to its name in the ONNX model, which is the key itself.
    """

    def __init__(self, request: Request, opset: int) -> None:
        self._request, self._prepared, self._opset = request, prepared(request), opset
        b = translator(self._prepared, opset)
        self.inputs = {key: b.unique_name(key) for key in self._prepared.inputs}
        self.outputs = {key: b.unique_name(key) for key in self._prepared.outputs}
        tensors = translated(b, self._prepared, self.inputs)
        faults = shared_keys(request)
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
        name_sizes(self.model, b.unique_name)
        self.warnings: list[Diagnostic] = [*self._prepared.warnings, *_unchecked(b)]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, whole or not at all. Weights past 2 GB go into `<path>.data`. Raises FileError."""
        with writing_to(path):
            require_replaceable(Path(path))
            write_model(self.model, Path(path))

    def check(
        self,
        feeds: Mapping[str, Array] | None = None,
        *,
        seed: int = 0,
        rtol: float = DEFAULT_RTOL,
        atol: float = DEFAULT_ATOL,
    ) -> None:
        """Run the original in our executor and the export in ONNX Runtime. Raises GraphError if they differ.

        The error names the first tensor that does. An input that `feeds` lacks gets seeded values.
        """
        from graphtool.export import checking

        values = checking.feeds_by_key(self._request, self._prepared, feeds or {}, seed)
        checking.require_rows(self.model, values)
        wanted = checking.expected_outputs(self._request, values)
        got = checking.onnx_results(self.model, {self.inputs[key]: value for key, value in values.items()})
        faults = [
            Diagnostic("results-differ", f"the output {key!r} differs in ONNX Runtime: {mismatch.description}")
            for key, name in self.outputs.items()
            if (mismatch := compare_arrays(got[name], wanted[key], rtol=rtol, atol=atol))
        ]
        if faults:
            first = checking.first_difference(self._prepared, self._opset, values, rtol, atol)
            raise GraphError.of([*faults, *filter(None, [first])])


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


def _unchecked(b: Translator) -> list[Diagnostic]:
    if not (names := [node.name for node, _, _ in b.unchecked if node.op in NUMERIC_CHECKS | WATCHERS]):
        return []
    return [loss(f"ONNX has no asserts, so the model goes on where TensorFlow would stop at {listing(names, 3)}")]
