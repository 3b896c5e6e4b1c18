"""What a frozen graph takes and gives: the chosen outputs, the signature, and names after its keys."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from graphtool import proto
from graphtool.diagnostics import UsageError, listing
from graphtool.graph.graph import ElementLike, Graph
from graphtool.graph.names import free_name, is_legal, split_name
from graphtool.graph.node import Node, Output
from graphtool.inference.engine import Inference
from graphtool.model.names import resolved
from graphtool.model.signatures import (
    SignatureTensors,
    default_signature_key,
    served_alone,
    signature_keys,
    tensor_info,
)


class Interface:
    """The nodes that freezing must keep. Raises GraphError for a name or a signature that the graph lacks.

    They are those of `graph`, which is a copy of the model if an output lies inside a function.
    """

    def __init__(self, graph: Graph, outputs: Iterable[ElementLike], key: str | None, *, needs_signature: bool) -> None:
        wanted = [outputs] if isinstance(outputs, str | Output | Node) else list(outputs)
        self._model = graph
        graph, names = resolved(graph, wanted, signature=key, values=True)
        self.graph = graph
        elements = list(map(graph.element, names))
        self._typed = {text: name for text, name in zip(wanted, names) if isinstance(text, str)}
        self.outputs = list(map(graph.node, elements))
        self.fetches = tuple((Output(each) if isinstance(each, Node) else each).name for each in elements)
        self.inputs: list[Node] = []
        self._key = _default_key(graph) if key is None and (needs_signature or not self.outputs) else key
        if self._key is not None:
            signature = SignatureTensors(graph, self._key)
            self.outputs += map(graph.node, signature.outputs.values())
            self.inputs += map(graph.node, signature.inputs.values())
            self.fetches += tuple(
                graph.output(name).name for name in signature.outputs.values() if graph.node(name).outputs
            )

    def tensors(self, graph: Graph) -> list[str]:
        """Return the names that the signature's inputs and outputs have in a frozen graph."""
        signature = None if self._key is None else SignatureTensors(graph, self._key)
        return [*signature.inputs.values(), *signature.outputs.values()] if signature else []

    def name_as_typed(self, frozen: Graph) -> list[Node]:
        """Add and return a node for each output that was given as a key or a layer, which a GraphDef would not know."""
        aliases = []
        for text, name in self._typed.items():
            node, (typed, port) = frozen.node(name), split_name(text)
            if is_legal(typed) and not port and typed not in self._model and typed not in frozen and node.outputs:
                tensor = frozen.output(name)
                aliases.append(frozen.add_node(typed, "Identity", [tensor], {"T": tensor.dtype.base}))
        return aliases

    def add_state(self, frozen: Graph, name: str, current: Node, following: Node) -> None:
        """Have the signature, if there is one, take a variable's value and give its next."""
        if self._key is not None and frozen.meta is not None:
            signature = SignatureTensors(frozen, self._key).definition
            info = tensor_info(Output(current), Inference(frozen))
            key = free_name(
                name,
                [
                    *signature.inputs,
                    *(each.removeprefix("next_") for each in signature.outputs if each.startswith("next_")),
                ],
            )
            signature.inputs[key].CopyFrom(info)
            info.name = Output(following).name
            signature.outputs[f"next_{key}"].CopyFrom(info)

    def meta(self) -> proto.MetaGraphDef | None:
        """Return what is left of the MetaGraph: its tags, and the one signature."""
        return None if self.graph.meta is None else served_alone(self.graph.meta, self._key)


def _default_key(graph: Graph) -> str:
    if (key := default_signature_key(graph)) is not None:
        return key
    keys = signature_keys(graph)
    hint = f"give `signature=` with one of {listing(keys, 20)}" if keys else "`graphtool inspect` lists likely outputs"
    raise UsageError("no-fetch", "the model has no default signature: name the outputs with `outputs=`", hint=hint)


def name_after_keys(graph: Graph) -> list[Node]:
    """Give each tensor of the graph's one signature a node that is named after its key, and return those nodes.

    A node that has such a name already gets a suffix, and so does an output whose key an input has too.
    """
    (key,) = signature_keys(graph)
    signature = SignatureTensors(graph, key)
    wanted: dict[Node, str] = {}
    inputs = {name: _own_node(graph, name, label, wanted, is_input=True) for label, name in signature.inputs.items()}
    outputs = [
        _own_node(graph, inputs[name].name if name in inputs else name, label, wanted, is_input=False)
        for label, name in signature.outputs.items()
    ]
    graph.rename(_distinct_names(graph, wanted))
    definition = signature.definition
    for infos, nodes in (
        (definition.inputs, map(inputs.get, signature.inputs.values())),
        (definition.outputs, outputs),
    ):
        names = (Output(node).name if node.outputs else node.name for node in nodes if node)
        for label in sorted(infos):
            _retarget(infos[label], names)
    return list(wanted)


def _own_node(graph: Graph, name: str, label: str, wanted: dict[Node, str], *, is_input: bool) -> Node:
    """Return a node that stands for this tensor alone, and note the name that it is to get."""
    node = graph.node(name)
    if node.outputs and (node in wanted or len(node.outputs) > 1):
        node = _alias(graph.output(name), takes_readers=is_input)
    wanted[node] = as_node_name(label)
    return node


def _retarget(info: proto.TensorInfo, names: Iterator[str]) -> None:
    """Take a name for each of its tensors, in the order in which `SignatureTensors` lists them."""
    if info.HasField("coo_sparse"):
        sparse = info.coo_sparse
        sparse.indices_tensor_name, sparse.values_tensor_name, sparse.dense_shape_tensor_name = islice(names, 3)
    elif info.HasField("composite_tensor"):
        for component in info.composite_tensor.components:
            _retarget(component, names)
    else:
        info.name = next(names, info.name)


def _alias(tensor: Output, *, takes_readers: bool) -> Node:
    graph = tensor.graph
    alias = graph.add_node(graph.unique_name(tensor.node.name), "Identity", attrs={"T": tensor.dtype.base})
    if takes_readers:
        graph.redirect({tensor: Output(alias)})
    graph.update_node(alias, inputs=[tensor])
    return alias


def as_node_name(key: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_./>-]", "_", key)
    return name if is_legal(name) else f"key{name}"


def _distinct_names(graph: Graph, wanted: dict[Node, str]) -> dict[Node, str]:
    displaced = {node: name for name in wanted.values() if (node := graph.get(name)) and node not in wanted}
    names: dict[str, Node] = {}
    reserved = {*graph.names, *wanted.values()}
    for node, name in (wanted | displaced).items():
        names[free_name(name, names, reserved=reserved)] = node
    return {node: name for name, node in names.items()}
