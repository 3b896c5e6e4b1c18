"""The list ops that take the place of a TensorArray's. Each keeps its node's name."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from graphtool.graph.node import Node, Output
from graphtool.matching.constants import constant_behind, elements_of
from graphtool.ops.traits import SWITCHES
from graphtool.rewrite.constants import constant_attrs
from graphtool.rewrite.raising.uses import Analysis
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, compatible, merge


def _ops(*actions: str) -> dict[str, str]:
    return {f"TensorArray{action}{version}": action for action in actions for version in ("V2", "V3")}


READS = _ops("Read", "Gather", "Concat", "Size")
WRITES = _ops("Write", "Scatter", "Split")


class ListWriter:
    """Converts the nodes of one array, once their flows are lists."""

    def __init__(self, creator: Node, analysis: Analysis) -> None:
        self._creator, self._graph, self._analysis = creator, analysis.graph, analysis
        self._attrs = attrs = creator.signature.attrs
        self._size, self._shape, self._is_dynamic = creator.inputs[0], attrs["element_shape"], attrs["dynamic_size"]
        self._typed = {"element_dtype": attrs["dtype"]}
        self._shaped = {**self._typed, "shape_type": dtypes.int32}

    def create(self) -> Output:
        node = self._creator
        is_outside = self._analysis.regions.of[node] is self._analysis.regions.top
        shape = self._shape_tensor(node, self._shape, None if is_outside else self._size)
        self._become(node, "TensorListReserve", [shape, self._size], self._shaped)
        return Output(node)

    def convert(self, ops: Iterable[Node]) -> None:
        for node in ops:
            _, *operands, items = node.inputs
            match READS.get(node.op) or WRITES[node.op]:
                case "Read":
                    shape = self._shape_tensor(node, self._shape, items)
                    self._become(node, "TensorListGetItem", [items, *operands, shape], self._typed)
                case "Write":
                    grows = {"resize_if_index_out_of_bounds": True} if self._is_dynamic else {}
                    self._become(node, "TensorListSetItem", [items, *operands], self._typed | grows)
                case "Size":
                    self._become(node, "TensorListLength", [items], {})
                case "Gather":
                    self._gather(node, items, *operands)
                case "Scatter":
                    self._scatter(node, items, *operands)
                case "Concat":
                    self._concat(node, items)
                case "Split":  # It writes every element, so the earlier list holds nothing.
                    inputs = [operands[0], self._shape_tensor(node, self._shape, items), operands[1]]
                    self._become(node, "TensorListSplit", inputs, self._shaped, [self._anchor(node, items)])

    def _gather(self, node: Node, items: Output, indices: Output) -> None:
        element_shape = self._narrowed(node.signature.attrs["element_shape"])
        shape, count = self._shape_tensor(node, element_shape, items), self._range_length(indices)
        is_all = count == ("length", items) or (not self._is_dynamic and count == self._number(self._size))
        if is_all:
            self._become(node, "TensorListStack", [items, shape], self._typed, [self._anchor(node, indices)])
        elif self._attrs.get("identical_element_shapes") and (element_shape is None or None in element_shape):
            # An unwritten element has the shape of any other, but TensorListGather looks only at those it takes.
            rows = self._add(node, "stack", "TensorListStack", [items, shape], self._typed)
            types = {"Tparams": self._attrs["dtype"], "Tindices": dtypes.int32}
            self._become(node, "Gather", [rows, indices], types)
        else:
            self._become(node, "TensorListGather", [items, indices, shape], self._typed)

    def _scatter(self, node: Node, items: Output, indices: Output, value: Output) -> None:
        count, size = self._range_length(indices), self._number(self._size)
        fills = size in (count, ("rows", self._origin(value))) or (self._is_dynamic and size == 0)
        if count is not None and fills and items.node is self._creator:
            waits = [self._anchor(node, indices), self._anchor(node, self._size), *self._creator.control_inputs]
            shape = self._shape_tensor(node, self._shape, value)
            self._become(node, "TensorListFromTensor", [value, shape], self._shaped, waits)
        else:
            self._become(node, "TensorListScatterIntoExistingList", [items, value, indices], self._typed)

    def _concat(self, node: Node, items: Output) -> None:
        row = node.signature.attrs["element_shape_except0"]
        shape = self._shape_tensor(node, self._narrowed(None if row is None else (None, *row)), items)
        lengths = self._constant(node, "leading_dims", np.zeros(0, np.int64), items)
        self._become(node, "TensorListConcatV2", [items, shape, lengths], self._shaped)

    def _narrowed(self, shape: Shape) -> Shape:
        return merge(self._shape, shape) if compatible(self._shape, shape) else shape

    def _origin(self, tensor: Output) -> Output:
        return self._analysis.regions.origin(tensor)

    def _value(self, tensor: Output) -> Array | None:
        return elements_of(constant_behind(self._origin(tensor), self._analysis.uses.fed, routed=True))

    def _is_constant(self, tensors: Sequence[Output], *values: object) -> bool:
        found = map(self._value, tensors)
        return all(array is not None and array.tolist() == value for array, value in zip(found, values, strict=True))

    def _number(self, tensor: Output) -> Hashable:
        """Return something that is equal for two integer scalars only if they are."""
        if tensor.graph is not self._graph:  # The size of an array that was made outside this function.
            return tensor
        node, value = self._origin(tensor).node, self._value(tensor)
        if value is not None and value.shape == ():
            return int(value)
        if node in self._analysis.uses.fed:
            return self._origin(tensor)
        if node.op == "TensorListLength":
            return "length", node.inputs[0]
        if node.op == "StridedSlice" and self._is_constant(node.inputs[1:], [0], [1], [1]):
            shape = self._origin(node.inputs[0]).node
            if shape.op == "Shape" and shape not in self._analysis.uses.fed:
                return "rows", self._origin(shape.inputs[0])
        return self._origin(tensor)

    def _range_length(self, indices: Output) -> Hashable:
        """Return the `_number` of n if the indices are 0, 1, ..., n - 1, and else None."""
        node, value = self._origin(indices).node, self._value(indices)
        if value is not None:
            return value.size if np.array_equal(value, np.arange(value.size)) else None
        if node.op == "Range" and node not in self._analysis.uses.fed and self._is_constant(node.inputs[::2], 0, 1):
            return self._number(node.inputs[1])
        return None

    def _shape_tensor(self, node: Node, shape: Shape, beside: Output | None) -> Output:
        sizes = -1 if shape is None else [-1 if size is None else size for size in shape]
        return self._constant(node, "element_shape", np.array(sizes, np.int32), beside)

    def _constant(self, node: Node, role: str, value: Array, beside: Output | None) -> Output:
        """Add a constant, in the loop of the tensor `beside`."""
        regions = self._analysis.regions
        waits = [] if beside is None or regions.of[node] is regions.top else [self._anchor(node, beside)]
        return self._add(node, role, "Const", [], constant_attrs(value, dtypes.as_dtype(value.dtype)), waits)

    def _anchor(self, node: Node, tensor: Output) -> Node:
        """Return a node that is live exactly when a tensor is."""
        if tensor.node.op not in SWITCHES:
            return tensor.node
        return self._add(node, "pivot", "Identity", [tensor], {"T": tensor.dtype}).node

    def _add(
        self,
        owner: Node,
        role: str,
        op: str,
        inputs: list[Output],
        attrs: Mapping[str, object],
        waits: Iterable[Node] = (),
    ) -> Output:
        return Output(self._graph.add_node(self._graph.unique_name(f"{owner.name}/{role}"), op, inputs, attrs, waits))

    def _become(
        self, node: Node, op: str, inputs: list[Output], attrs: Mapping[str, object], waits: Iterable[Node] = ()
    ) -> None:
        self._graph.update_node(node, op=op, inputs=inputs, attrs=attrs, control_inputs=[*node.control_inputs, *waits])
