"""Translating a prepared graph, and making an ONNX model of what has been built."""

from collections.abc import Hashable, Iterator, Mapping
from importlib.metadata import version
from typing import Any

import onnx
import onnx_ir as ir

from graphtool.diagnostics import GraphError
from graphtool.export.building.operators import ML_DOMAIN
from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.opsets import ML_OPSET
from graphtool.export.preparing import Prepared
from graphtool.export.pruning import drop_unused_results
from graphtool.export.translation import Refused, Translator
from graphtool.graph.node import Output
from graphtool.ops.traits import MUTABLE_TABLES, STATIC_TABLES


def subgraphs(node: ir.Node) -> Iterator[ir.Graph]:
    return (each.as_graph() for each in node.attributes.values() if each.type is ir.AttributeType.GRAPH)


def assembled(b: Translator) -> tuple[ir.Model, list[Refused]]:
    """Return the model without all that no output needs, and the refused nodes that are needed."""
    needed: set[ir.Value | None] = set()
    kept = _sweep(b.graph, needed)
    for name in [name for name, value in b.graph.initializers.items() if value not in needed]:
        del b.graph.initializers[name]
    b.graph.opset_imports[""] = b.opset
    if any(node.domain == ML_DOMAIN for node in kept):
        b.graph.opset_imports[ML_DOMAIN] = ML_OPSET
    opsets = [onnx.helper.make_opsetid(*each) for each in b.graph.opset_imports.items()]
    model = ir.Model(
        b.graph,
        ir_version=onnx.helper.find_min_ir_version_for(opsets),  # The newest would shut out older runtimes.
        producer_name="graphtool",
        producer_version=version("graphtool-tf"),
    )
    refused = [b.refused[node] for node in reversed(kept) if node in b.refused]
    return model, list(dict.fromkeys([*refused, *b.effects]))


def _sweep(graph: ir.Graph, needed: set[ir.Value | None]) -> list[ir.Node]:
    """Return the nodes that stay, last first. onnx-ir's own pass keeps what a removed node's subgraph has read."""
    needed.update(graph.outputs)
    kept, unused = [], []
    for node in list(reversed(graph)):
        if needed.isdisjoint(node.outputs):
            unused.append(node)
            continue
        node = drop_unused_results(node, needed)
        kept.append(node)
        needed.update(node.inputs)
        for inner in subgraphs(node):
            kept += _sweep(inner, needed)
    graph.remove(unused)
    return kept


def translator(model: Prepared, opset: int) -> Translator:
    def resources() -> dict[Hashable, Any]:
        from graphtool.runtime.session import Session

        session = Session(model.graph)
        tables = STATIC_TABLES | MUTABLE_TABLES  # A mutable one may be read though nothing fills it.
        session.run([node for node in model.graph if node.op in tables or node.name == model.setup])
        return session.resources

    return Translator(model.graph, opset, resources=resources)


def translated(b: Translator, model: Prepared, names: Mapping[str, str]) -> dict[Output, Tensor]:
    """Add the inputs under these names and all nodes, and return the tensors of the top-level graph."""
    given = {}
    for key, (tensor, fact) in model.inputs.items():
        try:
            added = b.add_input(names[key], fact)
        except Refusal as error:
            if tensor is None:
                raise GraphError("not-exportable", f"the input {key!r}: {error}") from None
            added = b.refused_input(tensor.node, f"the input {key!r}: {error}", fact)
        if tensor is not None:
            given[tensor] = added
    return b.translate(model.graph, given, model.outputs.values())
