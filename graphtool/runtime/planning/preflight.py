"""All that would keep a request from running, found before anything runs."""

from collections.abc import Callable, Iterator, Sequence

from graphtool.diagnostics import Diagnostic, GraphError, GuessLimit, listing, plural
from graphtool.graph.calls import called_functions
from graphtool.graph.function import Function
from graphtool.graph.node import Node
from graphtool.opdefs.values import FunctionRef
from graphtool.ops.traits import NEEDS_FEED, PYTHON_CALLBACKS
from graphtool.runtime.kernels import can_run
from graphtool.runtime.planning.pruning import Pruned
from graphtool.tensors.shapes import format_shape
from graphtool.wellformed.structure import NodeChecker, cycle_faults

Instantiate = Callable[[FunctionRef], tuple[Function, Pruned]]
_SHOWN_NODES = 5


def obstacles(request: Pruned, instantiate: Instantiate) -> list[Diagnostic]:
    """Return the malformed nodes, missing feeds and ops without a kernel, in the functions called too."""
    found: list[Diagnostic] = []
    without_kernel: dict[str, list[Node]] = {}
    pending, seen, guesses = [request], set[Function](), GuessLimit()
    for pruned in pending:  # It grows while it is read.
        found += cycle_faults(pruned.nodes, pruned.forward_sources_of)
        checker = NodeChecker(pruned.graph)
        for node in pruned.nodes:
            found += checker.running_faults(node)
            if node.find_signature() is None:
                continue
            if node.op in NEEDS_FEED:
                found.append(_missing_feed(node))
            elif node.op not in node.graph.library and not can_run(node.op):
                without_kernel.setdefault(node.op, []).append(node)
            else:
                for function, body in _callees(node, instantiate, found, guesses):
                    if function not in seen:
                        seen.add(function)
                        pending.append(body)
                        found += _boundary_faults(function)
    return [*dict.fromkeys(found), *map(_missing_kernel, without_kernel.values())]


def _boundary_faults(function: Function) -> Iterator[Diagnostic]:
    checker = NodeChecker(function.body)
    for end in (*function.results, function.effects):
        yield from checker.running_faults(end)


def _callees(
    node: Node, instantiate: Instantiate, found: list[Diagnostic], guesses: GuessLimit
) -> list[tuple[Function, Pruned]]:
    callees = []
    if node.op in node.graph.library or node.signature.spec.takes_functions:
        for reference in called_functions(node):
            try:
                with guesses:
                    callees.append(instantiate(reference))
            except GraphError as error:
                if error.code == "too-large":
                    raise
                found += error.at(node.location).diagnostics
    return callees


def _missing_feed(node: Node) -> Diagnostic:
    attrs = node.signature.attrs
    wanted = f"with dtype {attrs['dtype']} and shape {format_shape(attrs['shape'])}"
    hint = f"give `feeds=` {node.name}=VALUE or `random_feeds=`"
    message = f"you must feed a value for placeholder tensor {node.name!r} {wanted}"
    return Diagnostic("missing-feed", message, node.location, hint)


def _missing_kernel(nodes: Sequence[Node]) -> Diagnostic:
    first = nodes[0]
    if first.op in PYTHON_CALLBACKS:
        message = f"{first.op} calls back into the Python program that built the graph, so it never runs here"
    else:
        message = f"there is no kernel for op {first.op}"
    if others := [node.name for node in nodes[1:]]:
        message += f"; it is also needed by {plural(len(others), 'other node')}: {listing(others, _SHOWN_NODES)}"
    hint = "register a kernel in Python with graphtool.register_kernel"
    if first.graph.function_name is not None:
        hint = f"feed the outputs of the node that calls the function, or {hint}"
    elif first.signature.output_dtypes:
        hint = f"feed its output with `feeds=` {first.name}:0=VALUE, or {hint}"
    return Diagnostic("no-kernel", message, first.location, hint)
