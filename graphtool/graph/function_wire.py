"""A Function to and from its FunctionDef, where an input is "argument" or "node:output_arg:index"."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain
from typing import TYPE_CHECKING

from graphtool import proto
from graphtool.diagnostics import GraphError, Location
from graphtool.graph.function import ARGUMENT, BOUNDARY_OPS, Function
from graphtool.graph.node import NewNode, Node, Output
from graphtool.graph.size import require_bounded_lists
from graphtool.graph.wire import decode_nodes, encode_nodes
from graphtool.opdefs.attrs import NO_ATTRS
from graphtool.opdefs.spec import Arg, OpSpec
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType

if TYPE_CHECKING:
    from graphtool.graph.graph import Graph

ArgTypes = list[list[DType]]
_NODE_DEF_FIELD = 3
_IMPLIED_TENSORS = 2**14


def decode_function(definition: proto.FunctionDef, owner: Graph, attrs: Mapping[str, proto.AttrValue] = {}) -> Function:
    """Return the function, whatever is wrong with it. `attrs` give the types of one that declares attrs."""
    function = Function.blank(definition.signature.name, owner)
    message = proto.WireFunction.FromString(definition.SerializeToString())
    nodes, inputs = decode_nodes(message.node_def, function.body)
    message.ClearField("node_def")
    header = function.header = proto.FunctionDef.FromString(message.SerializeToString())
    input_types, output_types = _boundary_types(header.signature, attrs)
    edges = sum(map(len, inputs))
    require_bounded_lists(function.body, nodes, edges)
    # An argument may be a list of any length, and one input may stand for a whole list.
    room = _IMPLIED_TENSORS + edges + len(header.signature.input_arg) + len(header.signature.output_arg)
    room = _less(room, sum(map(len, (*input_types, *output_types))), function)
    resolver = _Resolver(function, nodes)
    for arg, types in zip(header.signature.input_arg, input_types):
        resolver.arguments[arg.name] = [Output(_argument_node(function, arg.name, dtype)) for dtype in types]
    for node, spelling in zip(nodes, inputs):
        lists = [resolver.outputs(text) for text in spelling if text[:1] != "^"]
        room = _less(room, sum(map(len, lists)), function)
        node.inputs = tuple(chain.from_iterable(lists))
        node.control_inputs = tuple(resolver.node(text[1:]) for text in spelling if text[:1] == "^")
    for arg, types in zip(header.signature.output_arg, output_types):
        values = resolver.outputs(header.ret[arg.name]) if arg.name in header.ret else []
        for index, dtype in enumerate(types):
            function.result_node(arg.name, dtype).inputs = tuple(values[index : index + 1])
    for key, name in sorted(header.control_ret.items()):
        function.effect_names.setdefault(resolver.node(name), []).append(key)
    function.body.adopt([*function.arguments, *nodes, *function.results])
    function.body.update_node(function.effects, control_inputs=function.effect_names)
    function.stored_revision = function.body.revision
    return function


def _less(room: int, tensors: int, function: Function) -> int:
    if tensors > room:
        message = f"its list arguments and list inputs stand for more than {_IMPLIED_TENSORS:,} tensors"
        raise GraphError("too-large", message, Location(function=function.name))
    return room - tensors


def _boundary_types(definition: proto.OpDef, attrs: Mapping[str, proto.AttrValue]) -> tuple[ArgTypes, ArgTypes]:
    spec = OpSpec(definition)
    try:
        signature = spec.signature(spec.make_attrs(attrs))
    except GraphError:
        return _declared_types(spec.inputs), _declared_types(spec.outputs)
    return (
        _by_arg(signature.input_dtypes, signature.input_lengths),
        _by_arg(signature.output_dtypes, signature.output_lengths),
    )


def _declared_types(args: tuple[Arg, ...]) -> ArgTypes:
    return [[arg.dtype or dtypes.invalid] for arg in args]


def _by_arg(types: tuple[DType, ...], lengths: tuple[int | None, ...]) -> ArgTypes:
    remaining = iter(types)
    return [[next(remaining).base for _ in range(1 if length is None else length)] for length in lengths]


def _argument_node(function: Function, name: str, dtype: DType) -> Node:
    node = NewNode(function.body, name, ARGUMENT, NO_ATTRS.updated({"T": dtype, "index": len(function.arguments)}))
    function.arguments.append(node)
    return node


class _Resolver:
    """Finds what a body's input strings mean. An argument and a node may share a name, so each has its own table."""

    def __init__(self, function: Function, nodes: list[Node]) -> None:
        self.function = function
        self.arguments: dict[str, list[Output]] = {}
        self._nodes = {node.name: node for node in reversed(nodes)}
        self._labelled: dict[Node, dict[str, list[Output]]] = {}

    def node(self, name: str) -> Node:
        if name not in self._nodes and self.arguments.get(name):
            return self.arguments[name][0].node
        return self._nodes.get(name) or self.function.body.stand_in(name)

    def outputs(self, text: str) -> list[Output]:
        name, _, label = text.partition(":")
        if name in self.arguments and not label:
            return self.arguments[name]
        if label.isdecimal() and len(label) < 10 and int(label) < len(self.arguments.get(name, ())):
            return [self.arguments[name][int(label)]]
        node = self.node(name)
        labelled = self._labelled.get(node) or self._labelled.setdefault(node, _outputs_by_label(node))
        if label not in labelled:
            # A port past the declared ones keeps the edge, and lets the checks see that it is wrong.
            output = Output(node, len(labelled))
            labelled[label], self.function.unresolved[output] = [output], label
        return labelled[label]


def _outputs_by_label(node: Node) -> dict[str, list[Output]]:
    """Both "arg:index" for one output and "arg" for the whole list."""
    signature = node.find_signature()
    labelled: dict[str, list[Output]] = {}
    for port, (arg, index) in enumerate(signature.output_labels() if signature else ()):
        labelled[f"{arg}:{index}"] = [Output(node, port)]
        labelled.setdefault(arg, []).append(Output(node, port))
    return labelled


def encode_function(function: Function) -> proto.FunctionDef:
    labels: dict[Node, list[tuple[str, int]]] = {}

    def spelt(output: Output) -> str:
        node, label = output.node, function.unresolved.get(output)
        if label is None and node.op != ARGUMENT:
            if node not in labels:
                labels[node] = node.signature.output_labels()
            label = "{}:{}".format(*labels[node][output.port])
        return f"{node.name}:{label}" if label else node.name

    def inputs_of(node: Node) -> list[str]:
        return [*map(spelt, node.inputs), *(f"^{source.name}" for source in node.control_inputs)]

    nodes = (node for node in function.body if node.op not in BOUNDARY_OPS)
    definition = proto.FunctionDef.FromString(b"".join(encode_nodes(nodes, inputs_of, _NODE_DEF_FIELD)))
    definition.MergeFrom(function.header)
    for arg, result in zip(definition.signature.output_arg, function.results):
        if result.inputs:
            definition.ret[arg.name] = spelt(result.inputs[0])
    _encode_effects(function, definition)
    return definition


def _encode_effects(function: Function, definition: proto.FunctionDef) -> None:
    # A FunctionDef's result cannot wait for a node, so what an edit made it wait for becomes an effect.
    waited_for = (node for end in (function.effects, *function.results) for node in end.control_inputs)
    effects = {key: node.name for node in waited_for for key in function.effect_names.get(node, [node.name])}
    if effects != dict(definition.control_ret):
        definition.control_ret.clear()
        definition.control_ret.update(effects)
        definition.signature.control_output[:] = effects


def instantiate(definition: proto.FunctionDef, attrs: Mapping[str, proto.AttrValue]) -> proto.FunctionDef:
    """Return the definition with each attr placeholder in its body replaced by the call's value or the default."""
    values = {attr.name: attr.default_value for attr in definition.signature.attr if attr.HasField("default_value")}
    values.update(attrs)
    instance = proto.FunctionDef.FromString(definition.SerializeToString())
    pending = [value for node in instance.node_def for value in node.attr.values()]
    while pending:
        value = pending.pop()
        if value.placeholder in values:
            value.CopyFrom(values[value.placeholder])
        else:
            pending += [nested for called in (value.func, *value.list.func) for nested in called.attr.values()]
    return instance
