"""Making a function of some nodes of a graph: the inverse of inlining."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from graphtool.graph.cloning import clone_nodes
from graphtool.graph.colocation import colocated_names, with_colocation_renamed
from graphtool.graph.function import Function
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.opdefs.values import encode_value
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, shape_to_proto


class Parameter(NamedTuple):
    """An argument, which the body reads in place of `tensors`. `handle` tells what a resource holds."""

    name: str
    dtype: DType
    shape: Shape
    tensors: Sequence[Output] = ()
    handle: Sequence[tuple[DType, Shape]] = ()


def outlined(
    name: str,
    owner: Graph,
    nodes: Iterable[Node],
    parameters: Sequence[Parameter],
    results: Sequence[Output],
    effects: Iterable[Node] = (),
) -> Function:
    """Return a function of copies of these nodes, which shares `owner`'s library but is not in it yet.

    The nodes read only one another and the parameters' tensors. To wait for a node that is left out is to wait for
    its argument.
    """
    function = Function.blank(name, owner)
    names = {node: node.name for node in nodes}
    tensors: dict[Output, Output] = {}
    for parameter, arg_name in zip(parameters, _arg_names((each.name for each in parameters), names.values())):
        argument = Output(_add_argument(function, arg_name, parameter))
        tensors |= {tensor: argument for tensor in parameter.tensors if tensor not in tensors}
    replaced = {old.node: new.node for old, new in tensors.items() if old.node not in names}
    present = set(names.values())
    renamed: dict[str, str | None] = {
        other: None for node in names for other in colocated_names(node.attrs) if other not in present
    }
    renamed |= {old.name: new.name for old, new in replaced.items()}

    def adjust(_original: Node, clone: Node) -> None:
        clone.attrs = with_colocation_renamed(clone.attrs, renamed)

    clones = clone_nodes(names, function.body, tensors=tensors, controls=replaced, adjust=adjust)
    function.body.adopt(clones.values())
    result_names = _arg_names((tensor.node.name for tensor in results), (node.name for node in function.arguments))
    for tensor, result_name in zip(results, result_names):
        function.add_result(result_name, tensors.get(tensor) or Output(clones[tensor.node], tensor.port))
    function.body.update_node(function.effects, control_inputs=[clones.get(node) or replaced[node] for node in effects])
    function.header.signature.is_stateful = any(node.spec is not None and node.spec.is_stateful for node in names)
    function.header.attr["_input_shapes"].CopyFrom(encode_value([each.shape for each in parameters], "list(shape)"))
    return function


def _add_argument(function: Function, name: str, parameter: Parameter) -> Node:
    attrs = function.header.arg_attr[len(function.arguments)].attr
    attrs["_output_shapes"].CopyFrom(encode_value([parameter.shape], "list(shape)"))
    attrs["_user_specified_name"].CopyFrom(encode_value(parameter.name))
    node = function.add_argument(name, parameter.dtype)
    for dtype, shape in parameter.handle:
        function.header.signature.input_arg[-1].handle_data.add(dtype=dtype.enum, shape=shape_to_proto(shape))
    return node


def _arg_names(wanted: Iterable[str], others: Iterable[str]) -> list[str]:
    """An OpDef's args have only lower-case letters, digits and underscores."""
    taken, names = set(others), []
    for index, text in enumerate(wanted):
        name = re.sub(r"[^a-z0-9]", "_", text.lower()).lstrip("_0123456789") or "value"
        while name in taken:
            name += f"_{index}"
        taken.add(name)
        names.append(name)
    return names
