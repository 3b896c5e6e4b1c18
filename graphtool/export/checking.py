"""Running a model in our executor and its export in ONNX Runtime, and finding where they part."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx_ir as ir

from graphtool.compare.arrays import compare_arrays
from graphtool.compare.fresh_run import fresh_run
from graphtool.compare.workloads import Workload, seeded_feeds
from graphtool.diagnostics import Diagnostic, GraphError, did_you_mean
from graphtool.export.assembling import assembled, translated, translator
from graphtool.export.building.tensors import Refusal
from graphtool.export.preparing import Prepared, Request
from graphtool.export.running import run_once
from graphtool.export.writing import write_model
from graphtool.model.signatures import SignatureTensors, find_output
from graphtool.runtime.feeding.feeds import checked_feed
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array


def feeds_by_key(request: Request, prepared: Prepared, given: Mapping[str, Array], seed: int) -> dict[str, Array]:
    """Return a value for each input: the one that is given under its key or name, its default, or a seeded one."""
    graph, signature = request.graph, SignatureTensors(request.graph, request.key)
    tensors = {key: graph.output(name) for key, name in signature.inputs.items()}
    feeds = {}
    for name, value in given.items():
        if (tensor := tensors.get(name) or find_output(graph, name)) is None or tensor not in tensors.values():
            raise GraphError("bad-feed", f"the model has no input {name!r}", hint=did_you_mean(name, tensors))
        feeds[tensor.name] = value
    # Asking for the inputs too gives a value to one that no output needs.
    wanted = {name: name for name in (*signature.outputs.values(), *signature.inputs.values())}
    workload = Workload(request.key, signature.inputs, wanted, signature.input_shapes())
    feeds |= seeded_feeds(graph, workload, seed=seed, fed=feeds)
    if optional := [x.name for x in tensors.values() if x.name not in feeds]:  # In ONNX they have no default.
        feeds |= zip(optional, fresh_run(graph, optional, feeds, timeout=None, checkpoint=request.checkpoint))
    return {key: checked_feed(x, feeds[x.name], prepared.inputs[key][1].dims) for key, x in tensors.items()}


def require_rows(model: ir.Model, feeds: Mapping[str, Array]) -> None:
    """Refuse the empty feeds on which ONNX Runtime's recurrent ops would abort this process."""
    empty = [key for key, value in feeds.items() if not value.size]
    if empty and any(node.op_type in ("LSTM", "GRU") for node in ir.traversal.RecursiveGraphIterator(model.graph)):
        message = f"the feed {empty[0]!r} is empty, and ONNX Runtime cannot run an LSTM or a GRU on nothing"
        raise GraphError("bad-feed", message, hint="check with at least one row and one step")


def expected_outputs(request: Request, feeds: Mapping[str, Array]) -> dict[str, Array]:
    """Run the model as it was given, so that freezing and simplifying are checked too."""
    signature = SignatureTensors(request.graph, request.key)
    by_tensor = {signature.inputs[key]: value for key, value in feeds.items()}
    values = fresh_run(
        request.graph, signature.outputs.values(), by_tensor, timeout=None, checkpoint=request.checkpoint
    )
    return dict(zip(signature.outputs, values))


def onnx_results(model: ir.Model, feeds: Mapping[str, Array]) -> dict[str, Array]:
    ends = (*model.graph.inputs, *model.graph.outputs)
    narrow = {value.name for value in ends if value.dtype is ir.DataType.BFLOAT16}
    with TemporaryDirectory() as folder:
        write_model(_with_float32_ends(model) if narrow else model, path := Path(folder, "model.onnx"))
        try:
            results = run_once(path, {name: x.astype(np.float32) if name in narrow else x for name, x in feeds.items()})
        except Exception as error:
            raise GraphError("results-differ", f"ONNX Runtime fails where the model runs: {error}") from None
    return {name: x.astype(dtypes.bfloat16.numpy) if name in narrow else x for name, x in results.items()}


def _with_float32_ends(model: ir.Model) -> ir.Model:
    """ONNX Runtime's Python interface neither takes nor gives bfloat16."""
    graph = (model := model.clone()).graph
    for ends in (graph.inputs, graph.outputs):
        for at, value in enumerate(ends):
            if value.dtype is ir.DataType.BFLOAT16:
                ends[at] = wide = ir.Value(name=value.name, type=ir.TensorType(ir.DataType.FLOAT), shape=value.shape)
                source, target = (wide, value) if ends is graph.inputs else (value, wide)
                value.name = f"{value.name} as bfloat16"
                graph.append(ir.node("Cast", [source], {"to": target.dtype}, outputs=[target]))
    graph.sort()
    return model


def first_difference(
    prepared: Prepared, opset: int, feeds: Mapping[str, Array], rtol: float, atol: float
) -> Diagnostic | None:
    """Export again with every top-level tensor as an output, and return the first that differs."""
    b = translator(prepared, opset)
    names = {key: b.unique_name(key) for key in prepared.inputs}
    tensors = translated(b, prepared, names)
    spoilt: set[ir.Value | None] = set()
    for node in b.graph:
        if node in b.refused or not spoilt.isdisjoint(node.inputs):
            spoilt.update(node.outputs)
    shown = {}
    for tensor, made in tensors.items():
        if made.source.value is not None and made.source.value not in spoilt and made.content is None:
            with suppress(Refusal):
                shown[tensor] = b.add_output(b.unique_name("shown"), made).name or ""
    fed = {tensor.name: feeds[key] for key, (tensor, _) in prepared.inputs.items() if tensor}
    with suppress(GraphError):
        got = onnx_results(assembled(b)[0], {names[key]: value for key, value in feeds.items()})
        wanted = fresh_run(prepared.graph, [tensor.name for tensor in shown], fed, timeout=None)
        for (tensor, name), value in zip(shown.items(), wanted):
            if mismatch := compare_arrays(got[name], value, rtol=rtol, atol=atol):
                spec = tensor.node.spec
                hint = "it draws random numbers, which no two runtimes share" if spec and spec.is_stateful else None
                message = f"the first tensor that differs is {tensor.name!r}: {mismatch.description}"
                return Diagnostic("results-differ", message, tensor.node.location, hint)
    return None
