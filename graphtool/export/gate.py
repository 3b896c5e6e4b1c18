"""The check behind `validate --target onnx`."""

from collections.abc import Iterator

from graphtool.diagnostics import Diagnostic, GraphError
from graphtool.export.exporting import to_onnx
from graphtool.graph.graph import Graph
from graphtool.model.signatures import default_signature_key, signature_keys
from graphtool.validate.errors import errors_in
from graphtool.validate.plugins import check


@check("not-exportable")
def exportable(graph: Graph) -> Iterator[Diagnostic]:
    """Yield what keeps the default signature, or else each signature or the likely outputs, from being exported.

    validate(load("model.pb"), checks=[exportable])
    """
    if errors_in(graph):  # The other checks report those.
        return
    found: dict[tuple[object, ...], Diagnostic] = {}
    keys: list[str | None] = [*signature_keys(graph)] if default_signature_key(graph) is None else []
    for key in keys or [None]:
        try:
            to_onnx(graph, signature=key)
        except GraphError as error:
            causes = (each for each in error.diagnostics if not each.message.endswith(":"))
            found |= {(each.location, each.message): each._replace(code="not-exportable") for each in causes}
    yield from found.values()
