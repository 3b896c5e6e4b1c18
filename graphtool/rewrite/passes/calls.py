"""Inlining the calls that are better gone."""

from graphtool.diagnostics import GraphError
from graphtool.graph.calls import call_graph, callee, callees_first
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node
from graphtool.model.idle_functions import pinned_functions
from graphtool.model.inlining import inline_calls, would_guess_ports
from graphtool.model.names import label
from graphtool.rewrite.draft import Draft

_KEPT_WHOLE = ("_noinline", "_XlaMustCompile")


def inline_needed_calls(draft: Draft, *, opens_objects: bool) -> bool:
    """Inline the calls that the outputs need, and return whether there were any.

    Not a call of a function that asks to stay whole, or that is recursive and would unroll without end.

    Nor, at the top level, one whose function reads an unknown op's output: its name does not tell its port.
    Without `opens_objects`, nor one that the object graph has: that must stay, so a copy only adds to the model.
    """
    graph = draft.graph
    if not graph.library or not _has_calls(graph):
        return False
    used = {node for node in draft.needed() if node not in draft.setup and node not in draft.fed}
    names = graph.library.used_by(used)
    whole = {name for name in names for attr in _KEPT_WHOLE if _is_marked(draft, name, attr)}
    whole.update(() if opens_objects else pinned_functions(graph))
    inlinable = set(callees_first(call_graph(graph))) - whole
    unused = {node for node in graph if node not in used}

    def stays(call: Node) -> bool:
        if call in unused or (called := callee(call)) is None or called.name not in inlinable:
            return True
        return would_guess_ports(call)

    try:
        calls = inline_calls(graph, stays, within=[name for name in names if name in whole], original=draft.original)
    except GraphError as error:
        if not any(warning.code == error.code for warning in draft.warnings):
            draft.warn(error.code, f"the calls stay: {error.diagnostics[0].message}")
        return False
    draft.note("inlined calls", *map(label, calls))
    draft.is_unordered |= bool(calls)
    return bool(calls)


def _has_calls(graph: Graph) -> bool:
    """A graph whose only functions are branches and loops is spared the call graph, and the import of networkx."""
    library = graph.library
    return any(map(callee, graph)) or any(any(map(callee, library[name].body)) for name in library.used_by(graph))


def _is_marked(draft: Draft, function: str, attr: str) -> bool:
    attrs = draft.graph.library[function].header.attr
    return attr in attrs and attrs[attr].b
