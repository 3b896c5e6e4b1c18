"""Telling the user which nodes cannot be exported, and how to cut each one off."""

import shlex
from collections.abc import Callable, Iterable, Sequence

from graphtool.diagnostics import Diagnostic, GraphError, listing, plural
from graphtool.export.preparing import Prepared, Request
from graphtool.export.translation import Refused
from graphtool.formats.source import SAVED_MODEL_FILES
from graphtool.graph.effects import is_step_local
from graphtool.graph.names import free_name
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, descendants
from graphtool.model.signatures import SignatureTensors

_MOST_NAMES = 40


def refusal(refused: Sequence[Refused], request: Request, prepared: Prepared) -> GraphError:
    cuts = _Cuts(request, prepared)
    unique = {each.node: each for each in reversed(refused)}
    summary = Diagnostic("not-exportable", f"{plural(len(unique), 'node')} cannot be exported to ONNX exactly:")
    findings = [
        Diagnostic("not-exportable", each.reason, each.node.location, cuts.hint(each.outermost))
        for each in reversed(unique.values())
    ]
    return GraphError.of([summary, *findings])


def shared_keys(request: Request) -> list[Diagnostic]:
    """Report keys that name both an input and an output. Asked for such a name, a runtime would give the input."""
    signature = SignatureTensors(request.graph, request.key)
    if not (shared := [key for key in signature.outputs if key in signature.inputs]):
        return []
    taken, words = {*signature.inputs, *signature.outputs}, []
    for key, tensor in signature.inputs.items():
        words += ["--input", f"{key}={tensor}"]
    for key, tensor in signature.outputs.items():
        words += ["--output", f"{free_name(f'{key}_output', taken) if key in shared else key}={tensor}"]
    message = f"ONNX cannot give an input and an output one name, as {listing(shared)} would be"
    return [Diagnostic("renamed-output", message, hint=f"name them apart: {shlex.join(words)}")]


class _Cuts:
    """A node near the inputs is cut off with all before it, and one near the outputs with all after it."""

    def __init__(self, request: Request, prepared: Prepared) -> None:
        self._frozen = prepared.frozen
        origin, signature = request.graph.origin, SignatureTensors(request.graph, request.key)
        path = origin and origin.path and (origin.path.parent if origin.path.name in SAVED_MODEL_FILES else origin.path)
        self._model = [str(path or "MODEL")]
        if origin and origin.saved_model and len(origin.saved_model.meta_graphs) > 1 and request.graph.meta:
            self._model += ["--tags", ",".join(request.graph.meta.meta_info_def.tags)]
        self._part = "part" if request.checkpoint is None else "part.meta"  # A SavedModel must hold its own values.
        self._outputs = list(signature.outputs.values())
        self._inner = [name for name in signature.inputs.values() if request.graph.node(name).inputs]
        self._results = {x.name for x in prepared.outputs.values()}
        order = list(ancestors(self._frozen.node(name) for name in self._results))
        self._varying = descendants(node for node in order if node.op == "Placeholder")
        self._before: dict[Node, int] = {}
        self._after = dict.fromkeys(order, 0)
        for node in order:
            self._before[node] = 1 + max((self._before.get(x.node, 0) for x in node.inputs), default=0)
        for node in reversed(order):
            for source in node.sources():
                self._after[source] = max(self._after.get(source, 0), self._after[node] + 1)

    def hint(self, refused: Node) -> str | None:
        """A raised loop is not in the model under its name, but its neighbours are."""
        if refused.op == "Placeholder":  # The nodes that read it have the lines.
            return None
        node = self._frozen.get(refused.name) or refused
        taken = _plain([node], lambda each: each.inputs, lambda tensor: [tensor.node])
        given = _plain([node], _read_outputs, _readers)
        if node is refused:
            given = [
                Output(reader) for tensor in given for reader in _readers(tensor) if reader.op == "Identity"
            ] + given
        taken = [x for x in self._known(taken) if x.node in self._varying and x.node.inputs]
        given = [x for x in self._known(given) if x.name not in self._results]
        if taken and (not given or self._before[taken[0].node] >= self._after[given[0].node]):
            what, inputs, outputs = "before", [], [x.name for x in taken]
        else:
            what, inputs, outputs = "after", [x.name for x in given], self._outputs
        if not (taken or given) or len(inputs) + len(outputs) > _MOST_NAMES:
            return None
        words = [word for name in (*self._inner, *inputs) for word in ("--input", name)]
        words += [word for name in outputs for word in ("--output", name)]
        line = shlex.join(["graphtool", "extract", *self._model, *words, "-o", self._part])
        return f"to export what comes {what} it: {line}"

    def _known(self, tensors: Iterable[Output]) -> list[Output]:
        nodes = ((self._frozen.get(tensor.node.name), tensor.port) for tensor in tensors)
        return list(dict.fromkeys(Output(node, port) for node, port in nodes if node and node in self._before))


def _readers(tensor: Output) -> list[Node]:
    return [reader for reader in tensor.graph.readers(tensor.node) if tensor in reader.inputs]


def _read_outputs(node: Node) -> list[Output]:
    ports = {edge.port for edge in node.graph.out_edges(node) if edge.port >= 0}
    return [Output(node, port) for port in sorted(ports)]


def _plain(
    start: list[Node], tensors_of: Callable[[Node], Iterable[Output]], beyond: Callable[[Output], Iterable[Node]]
) -> list[Output]:
    """Return the nearest tensors in one direction that can be fed or fetched, which a handle cannot."""

    def is_handle(tensor: Output) -> bool:
        is_flow = is_step_local(tensor.node) and tensor.node.signature.output_labels()[tensor.port][0].startswith(
            "flow"
        )
        return is_flow or tensor.dtype.kind in ("resource", "variant")

    nodes = ancestors(start, lambda node: [each for x in tensors_of(node) if is_handle(x) for each in beyond(x)])
    return [tensor for node in nodes for tensor in tensors_of(node) if not is_handle(tensor)]
