"""Keeping signatures true when inputs go, tensors move or shapes change."""

from collections.abc import Container, Iterable

from graphtool.graph.meta.mentions import tensor_names
from graphtool.graph.names import split_name
from graphtool.graph.node import Node
from graphtool.inference.engine import Inference
from graphtool.model.names import label
from graphtool.model.signatures import callable_signatures, find_output, remove_input
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.recorded_shapes import forget_shapes_after, refresh_shapes
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import shape_to_proto


def retire_input(draft: Draft, placeholder: Node, value: Array | None = None) -> None:
    """Note that callers no longer feed a placeholder, which now has this value or is unused."""
    if placeholder.graph is not draft.graph:
        return
    draft.fed.discard(placeholder)
    if all(tensor.node is not placeholder for tensor in draft.wanted):
        draft.kept.discard(placeholder)
    if value is not None:
        draft.fixed[f"{placeholder.name}:0"] = value
    for signature in callable_signatures(draft.graph).values():
        for key, info in list(signature.inputs.items()):
            if any(split_name(name)[0] == placeholder.name for name in tensor_names(info)):
                remove_input(signature, key)


def refresh_signatures(inference: Inference, changed: Container[Node]) -> None:
    """Have the signatures state the dtypes and shapes that the changed nodes now have."""
    for signature in callable_signatures(inference.graph).values():
        for info in (*signature.inputs.values(), *signature.outputs.values()):
            tensor = find_output(inference.graph, info.name)
            if tensor is not None and tensor.node in changed and tensor.node.find_signature():
                info.dtype = tensor.dtype.base.enum
                info.tensor_shape.CopyFrom(shape_to_proto(inference.fact(tensor).dims))


def follow_changes(draft: Draft, changed: Iterable[Node]) -> None:
    """Bring the shapes that are recorded downstream of these nodes up to date, in functions and signatures too."""
    if present := [node for node in changed if node in node.graph]:
        downstream = forget_shapes_after(draft.graph, present)
        inference, refreshed = refresh_shapes(draft.graph, downstream)
        draft.note("refreshed recorded shapes", *map(label, refreshed))
        refresh_signatures(inference, downstream)
