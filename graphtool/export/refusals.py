"""Telling the user which nodes cannot be exported, and how to cut each one off."""

import shlex
from collections.abc import Sequence

from graphtool.diagnostics import Diagnostic, GraphError, plural
from graphtool.export.preparing import Prepared, Request
from graphtool.export.translation import Refused
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors, descendants
from graphtool.model.signatures import SignatureTensors

_MOST_NAMES = 12


def refusal(refused: Sequence[Refused], request: Request, prepared: Prepared) -> GraphError:
    cuts = _Cuts(request, prepared)
    unique = {each.node: each for each in reversed(refused)}
    summary = Diagnostic("not-exportable", f"{plural(len(unique), 'node')} cannot be exported to ONNX exactly:")
    findings = [
        Diagnostic("not-exportable", each.reason, each.node.location, cuts.hint(each.outermost))
        for each in reversed(unique.values())
    ]
    return GraphError.of([summary, *findings])


class _Cuts:
    """A node near the inputs is cut off with all before it, and one near the outputs with all after it."""

    def __init__(self, request: Request, prepared: Prepared) -> None:
        origin = request.graph.origin
        self._file = str(origin.path) if origin and origin.path else "MODEL"
        self._outputs = list(SignatureTensors(request.graph, request.key).outputs.values())
        self._results = set(prepared.outputs.values())
        order = list(ancestors(tensor.node for tensor in self._results))
        self._varying = descendants(tensor.node for tensor, _ in prepared.inputs.values() if tensor)
        self._before: dict[Node, int] = {}
        self._after = dict.fromkeys(order, 0)
        for node in order:
            self._before[node] = 1 + max((self._before.get(x.node, 0) for x in node.inputs), default=0)
        for node in reversed(order):
            for source in node.sources():
                self._after[source] = max(self._after.get(source, 0), self._after[node] + 1)

    def hint(self, node: Node) -> str | None:
        taken = [x.name for x in dict.fromkeys(node.inputs) if x.node in self._varying and x.node.inputs]
        read = (Output(node, edge.port) for edge in node.graph.out_edges(node) if edge.port >= 0)
        given = [x.name for x in sorted(set(read)) if x not in self._results]
        if taken and (not given or self._before.get(node, 0) > self._after.get(node, 0)):
            what, words = "before", [word for name in taken for word in ("--output", name)]
        elif given:
            words = [word for name in given for word in ("--input", name)]
            what, words = "after", [*words, *(word for name in self._outputs for word in ("--output", name))]
        else:
            return None
        if len(words) > 4 * _MOST_NAMES:
            return None
        line = shlex.join(["graphtool", "extract", self._file, *words, "-o", "part"])
        return f"to export what comes {what} it: {line}"
