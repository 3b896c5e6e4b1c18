"""A variable as a user names it: one node, or all the partitions of one that was split."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphtool.checkpoint.slices import Slice, index_within
from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.graph.names import short_name
from graphtool.graph.node import Node
from graphtool.model.names import Names
from graphtool.model.resources import resource_of
from graphtool.model.saved_state import tensors_by_name
from graphtool.model.state import set_variable
from graphtool.model.weights import declared_shape
from graphtool.ops.traits import VARIABLES
from graphtool.tensors.arrays import Array, as_array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, compatible, format_shape


class NamedVariable(NamedTuple):
    dtype: DType
    shape: Shape
    parts: Mapping[Node, Slice | None]

    def split(self, value: Any) -> list[tuple[Node, Array]]:
        """Return each node with its share of a new value. Raises GraphError if the dtype or shape does not fit."""
        location = next(iter(self.parts)).location
        try:
            array = as_array(value, self.dtype)
        except GraphError as error:
            message = f"the variable holds {self.dtype}, which the value does not fit: {error.diagnostics[0].message}"
            raise GraphError("bad-value", message, location) from None
        if not compatible(self.shape, array.shape):
            message = (
                f"the value has shape {format_shape(array.shape)}, but the variable has {format_shape(self.shape)}"
            )
            raise GraphError("bad-value", message, location)
        whole = Slice.whole(array.shape).box
        return [
            (node, np.array(array if part is None else array[index_within(part.box, whole)]))
            for node, part in self.parts.items()
        ]


def variable_named(names: Names, text: str) -> NamedVariable:
    """Return the variable that a name means. Raises GraphError if it means none."""
    whole = short_name(text)
    parts = {
        node: tensor.part
        for node, tensor in tensors_by_name(names.graph).items()
        if tensor.part is not None and node.name.rpartition("/")[0] == whole
    }
    if parts:
        node, part = next(iter(parts.items()))
        return NamedVariable(node.signature.attrs["dtype"], part.full_shape, parts)
    node = names.place(text).node
    if node.op not in VARIABLES or node.graph is not names.graph:
        hint = "`edited(fix=...)` gives a constant or a placeholder a value"
        raise GraphError("bad-argument", "it is no variable of the model", node.location, hint)
    return NamedVariable(node.signature.attrs["dtype"], declared_shape(node), {node: None})


def changed_keys(graph: Graph, values: Sequence[tuple[Node, Array]]) -> dict[str, Array]:
    """Give the variables these values, and return what their keys in the checkpoint then hold."""
    for node, value in values:
        set_variable(graph, node, value)
    resources = {resource_of(node) for node, _ in values}
    keys = {tensor.key for key, saved in graph.contents.saved.items() if key in resources for tensor in saved.tensors}
    return {key: checkpoint[key] for key in keys} if (checkpoint := graph.contents.checkpoint) else {}
