"""Every place in a model where a pattern matches."""

from __future__ import annotations

from typing import NamedTuple

import networkx

from graphtool.diagnostics import did_you_mean
from graphtool.graph.calls import callers_in
from graphtool.graph.graph import Graph
from graphtool.graph.library import all_graphs
from graphtool.graph.node import Output
from graphtool.matching import patterns
from graphtool.matching.matcher import Matcher
from graphtool.matching.tree import Pattern, bad_pattern, ops_in
from graphtool.opdefs.registry import op_names
from graphtool.query.dataflow import CALL_OUTPUT, CROSSINGS, Dataflow


class Found(NamedTuple):
    """A match, by the names of its outermost node and of the tensors that it captured."""

    root: str
    captures: dict[str, str]


def find(graph: Graph | networkx.DiGraph[str], pattern: Pattern | str, *, signature: str | None = None) -> list[Found]:
    """Return the matches of a pattern, in an order in which their roots can run.

    A match may span identities and calls. Raises UsageError for a malformed pattern, or an op that does not exist.

        find(load("samples/models/digits.pb"), "BiasAdd(MatMul(*, weights=Const), *)")
    """
    pattern = patterns.pattern(pattern)
    flow = Dataflow(graph, signature)
    _require_known_ops(pattern, flow.model)
    matcher = Matcher(flow.graph, read_only=True, through=CROSSINGS | {"Identity"})
    # The inputs and outputs of a call, a branch or a loop are its own only in the model.
    names_calls = not {vertex.op for vertex in callers_in(flow.graph)}.isdisjoint(ops_in(pattern))
    found = []
    for root in (vertex for vertex in flow.graph if vertex in flow.places and vertex.op != CALL_OUTPUT):
        if names_calls and (match := matcher.match(pattern, flow.places[root].node)):
            captures = {name: flow.beside(root, tensor) for name, tensor in match.captures.items()}
        elif match := matcher.match(pattern, root):
            captures = dict(match.captures)
        else:
            continue
        found.append(Found(flow.name(root), {name: _name(flow, tensor) for name, tensor in captures.items()}))
    return found


def _require_known_ops(pattern: Pattern, model: Graph) -> None:
    if unknown := [name for name in ops_in(pattern) if model.library.find_spec(name) is None]:
        used = {node.op for body in all_graphs(model) for node in body}
        for name in (name for name in unknown if name not in used):
            hint = did_you_mean(name, sorted({*used, *op_names()})) or f"to capture any tensor, write {name}=*"
            raise bad_pattern(f"there is no op {name!r}", hint)


def _name(flow: Dataflow, tensor: Output) -> str:
    """Return the name to print for a tensor.

    A loop's argument has no name of its own, so it goes by the value that it starts with.
    """
    seen = set()
    while tensor.node not in flow.places and tensor.node.inputs and tensor not in seen:
        seen.add(tensor)
        tensor = tensor.node.inputs[0]
    return flow.tensor_name(tensor) if tensor.node in flow.places else tensor.name
