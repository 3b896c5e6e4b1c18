"""Changing the declared types of nodes and functions that now carry a value where they carried a handle."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from graphtool import proto
from graphtool.graph.node import Node
from graphtool.opdefs.spec import Arg
from graphtool.ops.traits import WHILES
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape

ABOUT_HANDLES = ("_output_shapes", "_handle_dtypes", "_handle_shapes", "_read_only_resource_inputs")


class Value(NamedTuple):
    """A constant on an edge that carried its variable."""

    name: str
    dtype: DType
    shape: Shape
    is_conditional: bool = False  # It has gone into a v1 branch.
    is_updated: bool = False  # It comes from an update that was computed, so reading it is not stale.


Slots = Mapping[int, Value]


def retype_lists(node: Node, slots: Slots, ports: Slots) -> None:
    """Change the type-list attrs, and the recorded shapes, for these inputs and outputs."""
    signature = node.signature
    lists: dict[str, list[Any]] = {}

    def retype(args: tuple[Arg, ...], labels: list[tuple[str, int]], values: Slots) -> None:
        attr_names = {arg.name: arg.type_list_attr for arg in args}
        for position, value in values.items():
            arg, index = labels[position]
            lists.setdefault(attr_names[arg], list(signature.attrs[attr_names[arg]]))[index] = value.dtype

    retype(signature.spec.inputs, signature.input_labels(), slots)
    retype(signature.spec.outputs, signature.output_labels(), ports)
    if shapes := node.attrs.get("output_shapes"):
        carried = {port: value.shape if node.op in WHILES else None for port, value in ports.items()}
        lists["output_shapes"] = [carried.get(port, shape) for port, shape in enumerate(shapes)]
    node.extra = b""  # It may record the handles' full types.
    node.graph.update_node(node, attrs=node.attrs.without(*ABOUT_HANDLES).updated(lists, signature.spec.attr_kinds))


def taking_values(original: proto.FunctionDef, name: str, arguments: Slots) -> proto.FunctionDef:
    definition = proto.FunctionDef()
    definition.CopyFrom(original)
    definition.signature.name = name
    definition.attr.pop("_input_shapes", None)
    for index, value in arguments.items():
        retype_arg(definition.signature.input_arg[index], value.dtype)
        definition.arg_attr.pop(index, None)
        definition.resource_arg_unique_id.pop(index, None)
    return definition


def retype_arg(arg: proto.OpDef.ArgDef, dtype: DType) -> None:
    arg.CopyFrom(proto.OpDef.ArgDef(name=arg.name, type=dtype.enum))
