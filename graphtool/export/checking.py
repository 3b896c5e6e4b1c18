"""Running a model in our executor and its export in ONNX Runtime, and finding where they part."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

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
from graphtool.tensors.arrays import Array


def feeds_by_key(request: Request, prepared: Prepared, given: Mapping[str, Array], seed: int) -> dict[str, Array]:
    """Return a value for each input: the one that is given under its key or its tensor's name, or a seeded one."""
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
    return {key: checked_feed(x, feeds[x.name], prepared.inputs[key][1].dims) for key, x in tensors.items()}


def expected_outputs(request: Request, feeds: Mapping[str, Array]) -> dict[str, Array]:
    """Run the model as it was given, so that freezing and simplifying are checked too."""
    signature = SignatureTensors(request.graph, request.key)
    by_tensor = {signature.inputs[key]: value for key, value in feeds.items()}
    values = fresh_run(
        request.graph, signature.outputs.values(), by_tensor, timeout=None, checkpoint=request.checkpoint
    )
    return dict(zip(signature.outputs, values))


def onnx_results(model: ir.Model, feeds: Mapping[str, Array]) -> dict[str, Array]:
    with TemporaryDirectory() as folder:
        write_model(model, path := Path(folder, "model.onnx"))
        try:
            return run_once(path, feeds)
        except Exception as error:
            raise GraphError("results-differ", f"ONNX Runtime fails where the model runs: {error}") from None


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
