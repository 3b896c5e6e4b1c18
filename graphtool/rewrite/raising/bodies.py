"""What conds and loops share: which nodes can move into a function, and making that function."""

import re
from collections.abc import Iterable, Mapping, Sequence

from graphtool.graph.function import ARGUMENT
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.outlining import Parameter, outlined
from graphtool.opdefs.values import FunctionRef
from graphtool.ops.traits import PLACEHOLDERS, STACKS, SWITCHES, V1_CONTROL_FLOW, VARIABLES
from graphtool.rewrite.raising.uses import Analysis

NESTED = "it holds v1 control flow that stays"
SEPARATE = "its results need different feeds or have different effects, and may be fetched apart"


class Unraisable(Exception):
    """A construct must stay as it is, for the reason given."""


def require_movable(node: Node, analysis: Analysis) -> None:
    """Raise Unraisable unless a node does inside a function what it does now."""
    signature = node.find_signature()
    if node in analysis.pinned:
        raise Unraisable(f"{node.name!r} inside it is fetched or fed")
    if signature is None:
        raise Unraisable(f"it holds {node.name!r}, whose op or attrs are unknown")
    if node.op in STACKS:
        raise Unraisable(f"{node.name!r} inside it uses a gradient's stack")
    if node.op in PLACEHOLDERS or node.op in VARIABLES:
        raise Unraisable(f"it holds the {node.op} {node.name!r}")
    if any(dtype.is_ref for dtype in (*signature.input_dtypes, *signature.output_dtypes)):
        raise Unraisable(f"{node.name!r} inside it uses a ref variable, which no function can take")


def require_values(tensors: Iterable[Output]) -> None:
    for tensor in tensors:
        if tensor.dtype.is_ref or tensor.node.find_signature() is None:
            raise Unraisable(f"it reads {tensor.name!r}, which is a ref variable or has no known dtype")


def require_flat(nodes: Iterable[Node]) -> None:
    if any(node.op in V1_CONTROL_FLOW for node in nodes):
        raise Unraisable(NESTED)


def is_pivot(node: Node) -> bool:
    """Whether a node is a plain Identity of a Switch's output, such as constants wait for."""
    return node.op == "Identity" and not node.control_inputs and [t.node.op in SWITCHES for t in node.inputs] == [True]


def is_stateful(node: Node) -> bool:
    return node.spec is None or node.spec.is_stateful


def scope_of(node: Node) -> str:
    return node.name.rpartition("/")[0] or node.name


def add_function(
    graph: Graph,
    name: str,
    nodes: Sequence[Node],
    arguments: Sequence[tuple[Output, Sequence[Output]]],
    results: Sequence[Output],
    effects: Iterable[Node] = (),
) -> FunctionRef:
    """Add a function of these nodes. Each argument is a tensor outside, and those that stand for it inside.

    A control edge from any other node is dropped: the caller waits for it.
    """
    parameters = [Parameter(outer.node.name, outer.dtype.base, None, inner) for outer, inner in arguments]
    members = set(nodes)
    function = outlined(
        free_function_name(graph, name), graph, nodes, parameters, results, filter(members.__contains__, effects)
    )
    for node in function.body:
        inner = [source for source in node.control_inputs if source.graph is function.body and source.op != ARGUMENT]
        if len(inner) < len(node.control_inputs):
            function.body.update_node(node, control_inputs=inner)
    graph.library.add(function)
    return FunctionRef(function.name)


def hand_on(results: Mapping[Node, Sequence[Output]]) -> None:
    """Make each Merge or Exit an identity of these tensors, so that its name stays."""
    for node, tensors in results.items():
        types = [tensor.dtype for tensor in tensors]
        op, attrs = ("Identity", {"T": types[0]}) if len(tensors) == 1 else ("IdentityN", {"T": types})
        node.graph.update_node(node, op=op, inputs=tensors, attrs=attrs)


def free_function_name(graph: Graph, wanted: str) -> str:
    name = re.sub(r"\W", "_", wanted, flags=re.ASCII).lstrip("_0123456789")
    while graph.library.find_spec(name) is not None:
        name += f"_{len(graph.library)}"
    return name
