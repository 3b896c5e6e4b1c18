"""Having an input take something else, from which the model's own value is computed."""

from typing import Any

import numpy as np

from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import descendants
from graphtool.inference.hints import HINTS
from graphtool.matching.constants import constant_behind
from graphtool.model.signatures import (
    SignatureTensors,
    callable_signatures,
    find_output,
    repoint,
    served_nodes,
    signature_keys,
    stated_shape,
)
from graphtool.ops.traits import PLACEHOLDERS
from graphtool.rewrite.constants import constant_attrs
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.editing.signature_edits import free_form, signature_in_use
from graphtool.rewrite.editing.targets import Targets
from graphtool.runtime.feeding.feeds import StaticShapes
from graphtool.splice.copying import CopyOptions, copy_nodes
from graphtool.tensors.arrays import Array, as_array
from graphtool.tensors.codec import StoredTensor, encode_tensor
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, compatible, merge, shape_to_proto


class Builder:
    """Adds nodes under one scope of a graph or a body."""

    def __init__(self, graph: Graph, scope: str = "") -> None:
        self._graph, self._scope = graph, scope

    def op(self, op: str, *inputs: Output, **attrs: Any) -> Output:
        return Output(self._graph.add_node(self._graph.unique_name(self._scope + op), op, inputs, attrs))

    def constant(self, value: Any, dtype: DType) -> Output:
        name = self._graph.unique_name(f"{self._scope}Const")
        return Output(self._graph.add_node(name, "Const", attrs=constant_attrs(as_array(value, dtype), dtype)))

    def with_constant(self, op: str, tensor: Output, value: Any) -> Output:
        """Return a binary op of a tensor and a constant of its dtype."""
        return self.op(op, tensor, self.constant(value, tensor.dtype), T=tensor.dtype)

    def cast(self, tensor: Output, dtype: DType) -> Output:
        return tensor if tensor.dtype is dtype else self.op("Cast", tensor, SrcT=tensor.dtype, DstT=dtype)


class Input:
    """A placeholder, and the signature for which it changes. Raises GraphError for any other node."""

    def __init__(self, draft: Draft, targets: Targets, node: Node) -> None:
        self._draft, self._graph, self.node = draft, draft.graph, node
        if node.op not in PLACEHOLDERS or node not in self._graph:
            hint = "`extract(inputs=...)` makes any tensor a placeholder"
            raise GraphError(
                "bad-argument", "only a placeholder can be made to take something else", node.location, hint
            )
        self.dtype: DType = node.signature.attrs["dtype"]
        self.shape: Shape = StaticShapes(self._graph).of(Output(node))
        takers = [key for key in signature_keys(self._graph) if _takes(self._graph, key, node)]
        self._signature = takers[0] if takers else None
        self._is_shared, self._keys = len(takers) > 1, list[str]()
        self._readers: list[Node] = []
        if self._is_shared or (takers and targets.is_chosen):
            self._signature = signature_in_use(targets).key
            if self._signature not in takers:
                hint = f"choose {takers[0]!r} with `signature=`"
                raise GraphError("bad-argument", f"it is no input of {self._signature!r}", node.location, hint)
        if self._signature is not None:
            signature = SignatureTensors(self._graph, self._signature)
            self._keys = [key for key, x in signature.inputs.items() if find_output(self._graph, x) == Output(node)]
            for key in self._keys:
                if key not in signature.definition.inputs:
                    raise GraphError("bad-argument", f"it is {key!r}, only a part of a composite input", node.location)
                if compatible(stated := stated_shape(signature.definition.inputs[key]), self.shape):
                    self.shape = merge(stated, self.shape)

    def declare(self, dtype: DType, shape: Shape) -> Builder:
        """Make the placeholder take this. Until `connect`, its readers are left with the wrong dtype."""
        graph = self._graph
        if self._is_shared:
            self._set_apart()
        node = self.node
        self._readers = list(graph.readers(node))
        builder = Builder(graph, f"{node.name}/")
        attrs: dict[str, Any] = {"dtype": dtype, "shape": shape}
        old_sources = [tensor.node for tensor in node.inputs]
        default = self._default(constant_behind(node.inputs[0]), dtype) if node.inputs else None
        inputs = [] if default is None else [builder.constant(default, dtype)]
        attrs |= {HINTS: [shape]} if HINTS in node.attrs.entries else {}
        op = "PlaceholderWithDefault" if inputs else "Placeholder"
        graph.update_node(
            node, op=op, inputs=inputs, attrs=node.attrs.updated(attrs, {"shape": "shape", HINTS: "list(shape)"})
        )
        self._draft.sweep(graph, old_sources)
        for key in self._keys:
            assert self._signature is not None
            definition = callable_signatures(graph)[self._signature]
            definition.inputs[key].dtype = dtype.enum
            definition.inputs[key].tensor_shape.CopyFrom(shape_to_proto(shape))
            if key in definition.defaults:
                if (default := self._default(StoredTensor(definition.defaults[key]), dtype)) is None:
                    del definition.defaults[key]
                else:
                    definition.defaults[key].CopyFrom(encode_tensor(default, dtype))
            free_form(self._draft, self._signature)
        self._draft.is_unordered = True
        return builder

    def connect(self, converted: Output) -> None:
        """Give this tensor to all that read the placeholder before."""
        graph, fed = self._graph, Output(self.node)
        for reader in self._readers:
            graph.update_node(reader, inputs=[converted if tensor == fed else tensor for tensor in reader.inputs])
        for definition in callable_signatures(graph).values():
            if repoint(graph, definition.outputs.values(), {fed: converted}):
                self._draft.kept.add(converted.node)

    def _default(self, value: StoredTensor | None, dtype: DType) -> Array | None:
        """Return a default in the new dtype, if that holds it exactly."""
        if value is not None and not dtype.is_object:
            converted = cast_array(value.array, dtype)
            if (cast_array(converted, self.dtype) == value.array).all():
                return converted
        self._draft.warn("lost-mention", f"{self.node.name!r} must now be fed: its default has no equal in {dtype}")
        return None

    def _set_apart(self) -> None:
        """Give the signature its own placeholder, and its own copy of all that follows, so that the others stay."""
        assert self._signature is not None
        graph, old = self._graph, self.node
        signature = SignatureTensors(graph, self._signature)
        scope = graph.unique_name("converted")
        while any(name.startswith(f"{scope}/") for name in graph.names):
            scope += "_1"
        self.node = graph.add_node(graph.unique_name(f"{old.name}_{scope}"), old.op, old.inputs, old.attrs)
        after = descendants([old], served_nodes(graph, [signature.key]))
        named = (find_output(graph, name) for name in (*signature.inputs.values(), *signature.outputs.values()))
        tensors = [
            tensor for tensor in dict.fromkeys(named) if tensor and tensor.node in after and tensor.node is not old
        ]
        moves = {Output(old): Output(self.node)}
        if tensors:
            copied = copy_nodes(graph, tensors, CopyOptions(scope=scope, swaps=dict(moves), minimal=True))
            moves |= dict(zip(tensors, map(graph.output, copied.results)))
        repoint(graph, [*signature.definition.inputs.values(), *signature.definition.outputs.values()], moves)
        self._draft.kept.update(tensor.node for tensor in moves.values())


def _takes(graph: Graph, key: str, placeholder: Node) -> bool:
    """Whether a signature feeds a placeholder, or relies on its default."""
    fed = (find_output(graph, name) for name in SignatureTensors(graph, key).inputs.values())
    return Output(placeholder) in fed or placeholder in served_nodes(graph, [key])


def cast_array(array: Array, dtype: DType) -> Array:
    """Convert as the op Cast does, without NumPy's warnings."""
    with np.errstate(all="ignore"):
        real = array.real if array.dtype.kind == "c" and not dtype.is_complex else array
        return np.asarray(real).astype(dtype.numpy)
