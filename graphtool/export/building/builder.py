"""Adding ONNX nodes that the opset has, in dtypes that ONNX Runtime computes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count as counting
from typing import Any

import numpy as np
import onnx_ir as ir

from graphtool.export.building import operators
from graphtool.export.building.folding import folded, result_dims
from graphtool.export.building.layout import before_transpose, keeps_memory_order
from graphtool.export.building.operators import element_type, stored_as
from graphtool.export.building.tensors import Operand, Refusal, Source, Tensor, inverse
from graphtool.ops.facts import Fact
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape

_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}
_SMALL_ELEMENTS = 64  # Equal constants of this size are stored once, and casts of them are folded.
_FOLDABLE_ELEMENTS = 2**25


class Builder:
    """Adds nodes to `scope`, which is the main `graph` or a subgraph. Nodes that no output needs are removed later."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.graph = self.scope = ir.Graph([], [], nodes=[], name="main")
        self.prefix = ""  # What new nodes are named after.
        self.foldable = _FOLDABLE_ELEMENTS  # A few nodes can double a constant again and again.
        self._suffixes: dict[str, Iterator[int]] = {}
        self._small: dict[object, ir.Value] = {}

    def op(self, op: str, /, *operands: Operand | None, dtype: DType | None = None, **attributes: Any) -> Tensor:
        """Add an ONNX op and return its first output. Raises Refusal where the opset or the runtime lacks it.

        A Python number or list takes the dtype that the op demands there. `dtype` is the result's, for an op where no
        input tells it. An attribute of None is left out. Narrow dtypes that have no kernel are computed in wider ones.
        """
        return self.ops(op, *operands, count=1, dtype=dtype, **attributes)[0]

    def ops(
        self, op: str, /, *operands: Operand | None, count: int, dtype: DType | None = None, **attributes: Any
    ) -> list[Tensor]:
        """As `op`, for one with `count` outputs."""
        attributes = {name: value for name, value in attributes.items() if value is not None}
        tensors = self._typed(op, operands)
        if (value := folded(op, tensors, attributes, self.foldable)) is not None:
            self.foldable -= value.size
            return [self.constant(value)]
        if op in _NEUTRAL and (kept := self._nearly_neutral(op, tensors)) is not None:
            return [kept]
        if op == "Gather" and (texts := tensors[0]) is not None and texts.dtype is dtypes.string and texts.rank != 1:
            return [self._gathered_strings(texts, tensors[1], attributes)]
        if (moved := before_transpose(self, op, tensors, attributes)) is not None:
            inputs, attributes, order = moved
            results = self._add(op, self._typed(op, inputs), attributes, count, dtype)
            return [each.transposed(order) for each in results] if order else results
        if op == "Reshape" and (x := tensors[0]) is not None and x.permutation and keeps_memory_order(x):
            sizes = None if tensors[1] is None else tensors[1].value
            if attributes.get("allowzero") or (sizes is not None and sizes.all()):  # A zero copies the input's size.
                tensors[0] = x.transposed(inverse(x.permutation))
        return self._add(op, tensors, attributes, count, dtype)

    def constant(self, value: Any, dtype: DType | None = None) -> Tensor:
        array = np.asarray(value, None if dtype is None else dtype.numpy)
        dtype = dtype or dtypes.as_dtype(array.dtype)
        return Tensor(self, Fact(array.shape, dtype=dtype.base), Source(self.graph, array=array))

    def cast(self, x: Tensor, dtype: DType) -> Tensor:
        """Convert as ONNX's Cast does. Weights that are stored in fewer bits stay so."""
        source, target, value = stored_as(x.dtype), stored_as(dtype), x.value
        if source is not target:
            is_numeric = value is not None and dtypes.string not in (source, target)
            if value is not None and is_numeric and (value.size <= _SMALL_ELEMENTS or target.size <= source.size):
                with np.errstate(all="ignore"):
                    return self.constant(value.astype(target.numpy), dtype)
            x = self.op("Cast", x, dtype=target, to=element_type(target))
        return x if x.dtype is dtype.base else replace(x, fact=Fact(x.dims, dtype=dtype.base))

    def shape(self, x: Tensor, axes: int | Sequence[int] | None = None) -> Tensor:
        """Return the int64 sizes of all axes or of some, or a scalar for one. Sizes that are known are a constant."""
        if x.dims is None:
            sizes = self.op("Shape", x)
            return sizes if axes is None else self.op("Gather", sizes, axes).with_dims(np.shape(axes))
        chosen = np.arange(len(x.dims))[slice(None) if axes is None else np.array(axes, int)]
        known = [x.dims[axis] for axis in chosen.ravel().tolist()]
        if None not in known:
            return self.constant(np.reshape(np.array(known, np.int64), chosen.shape))
        sizes = self.op("Shape", x.transposed(inverse(x.permutation)) if x.permutation else x)
        if x.permutation or axes is not None:
            sizes = self.op("Gather", sizes, np.array(x.permutation)[chosen] if x.permutation else chosen)
        return replace(sizes, fact=Fact(chosen.shape, dtype=dtypes.int64, partial=tuple(known)))

    def vector(self, *parts: Tensor | int) -> Tensor:
        """Join integers, and integer scalars and vectors, into one int64 vector."""
        tensors = [part.cast(dtypes.int64) if isinstance(part, Tensor) else self.constant([part]) for part in parts]
        vectors = [x if x.rank == 1 else self.op("Reshape", x, [1 if x.rank == 0 else -1]) for x in tensors]
        if len(vectors) < 2:
            return vectors[0] if vectors else self.constant([], dtypes.int64)
        lengths = [each.known_dims()[0] for each in vectors]
        joined = self.op("Concat", *vectors, axis=0)
        return joined.with_dims((None if None in lengths else sum(filter(None, lengths)),))

    def reduce(self, op: str, x: Tensor, axes: Sequence[int] | Tensor, *, keep_dims: bool = False) -> Tensor:
        """Apply ReduceSum or one of its kin. No axes means no reduction."""
        if isinstance(axes, Tensor) and axes.value is None:
            return self.op(op, x, self.vector(axes), keepdims=int(keep_dims), noop_with_empty_axes=1)
        listed = list(axes.known_value("axes").ravel().tolist() if isinstance(axes, Tensor) else axes)
        if not listed:
            return x
        if x.rank:  # ONNX Runtime mishandles negative axes of an empty tensor.
            listed = sorted({axis % x.rank for axis in listed})
        if "axes" in operators.attribute_types(op, self.opset):
            result = self.op(op, x, axes=listed, keepdims=int(keep_dims))
        else:
            result = self.op(op, x, listed, keepdims=int(keep_dims))
        if x.dims is None:
            return result
        kept = [1 if axis in listed else size for axis, size in enumerate(x.dims) if keep_dims or axis not in listed]
        return result.with_dims(tuple(kept))

    def unique_name(self, wanted: str) -> str:
        """Reserve a name for a node or a value, in all graphs."""
        name = wanted
        while name in self._suffixes:
            name = f"{wanted}_{next(self._suffixes[wanted])}"
        self._suffixes[name] = counting(1)
        return name

    def add_input(self, name: str, fact: Fact) -> Tensor:
        """Add an input to the scope, under a name that `unique_name` gave."""
        value = ir.Value(name=name, type=ir.TensorType(element_type(fact.dtype)), shape=ir_shape(fact.dims))
        self.scope.inputs.append(value)
        return self.wrapped(value, fact.without_value())

    def add_output(self, name: str, x: Tensor) -> ir.Value:
        """Add an output to the scope, under a name that `unique_name` gave."""
        value = self.value_of(x)
        if value.producer() is None or value.graph is not self.scope or value.is_graph_output():
            (value,) = self.emit("Identity", [value], 1, {})
        value.name, value.type, value.shape = name, ir.TensorType(element_type(x.dtype)), ir_shape(x.dims)
        self.scope.outputs.append(value)
        return value

    @contextmanager
    def within(self, scope: ir.Graph | None = None) -> Iterator[ir.Graph]:
        """Add nodes to another graph for a while: by default to a new one, which may read the current one's tensors."""
        outer = self.scope
        self.scope = (
            ir.Graph([], [], nodes=[], name=self.unique_name(self.prefix + "/body")) if scope is None else scope
        )
        try:
            yield self.scope
        finally:
            self.scope = outer

    def wrapped(self, value: ir.Value, fact: Fact) -> Tensor:
        return Tensor(self, fact, Source(self.scope, value))

    def value_of(self, x: Tensor) -> ir.Value:
        """Return the ONNX value of a tensor, adding its initializer or its transpose if need be."""
        source, order = x.source, x.permutation
        if source.value is not None and order is None:
            return source.value
        if order not in source.views:
            if (array := x.value) is not None:
                source.views[order] = self._initializer(array, x.dtype)
            elif source.value is None or order is None:
                raise Refusal(f"ONNX has no tensor for this {x.dtype}")
            else:
                with self.within(source.scope):  # There, later readers outside a branch or loop can see it too.
                    source.views[order] = self._transpose(source.value, x)
        return source.views[order]

    def emit(
        self, op: str, inputs: Sequence[ir.Value | None], count: int, attributes: dict[str, Any]
    ) -> list[ir.Value]:
        """Add a node as it is given, for ops on subgraphs and sequences."""
        types = operators.attribute_types(op, self.opset)
        if not types.keys() >= attributes.keys():
            raise Refusal(f"ONNX's {op} has no {min(attributes.keys() - types.keys())} in opset {self.opset}")
        typed = [ir.convenience.convert_attribute(name, value, types[name]) for name, value in attributes.items()]
        domain = operators.schema_of(op, self.opset).domain
        return self.append(ir.Node(domain, op, inputs, typed, num_outputs=count))

    def append(self, node: ir.Node) -> list[ir.Value]:
        node.name = self.unique_name(f"{self.prefix}/{node.op_type}")
        for port, value in enumerate(node.outputs):
            value.name = self.unique_name(f"{node.name}:{port}")
        self.scope.append(node)
        return list(node.outputs)

    def _nearly_neutral(self, op: str, tensors: Sequence[Tensor | None]) -> Tensor | None:
        """ONNX Runtime removes a float64 factor that is 1 as a float32, and a term that is 0 as one."""
        for x, other in (tensors, tensors[::-1])[: 2 if op in ("Add", "Mul") else 1]:
            value = None if other is None or other.dtype is not dtypes.float64 else other.value
            if value is None or value.size != 1 or not 0 < abs(value.item() - _NEUTRAL[op]) < 1:
                continue
            if np.float32(value.item()) != _NEUTRAL[op]:
                continue
            if op in ("Add", "Sub"):
                return self.op("Sum", x, self.constant(value if op == "Add" else -value))
            return self.op("Mul", self.op(op, x, self.constant(value / 2 if op == "Mul" else value * 2)), 2)
        return None

    def _typed(self, op: str, operands: Sequence[Operand | None]) -> list[Tensor | None]:
        operands = list(operands)
        while operands and operands[-1] is None:
            operands.pop()
        variables, _ = operators.type_variables(op, self.opset, len(operands), 0)
        bound = {name: x.dtype for name, x in zip(variables, operands) if isinstance(x, Tensor)}
        tensors: list[Tensor | None] = []
        for name, x in zip(variables, operands):
            if x is None or isinstance(x, Tensor):
                tensors.append(x)
                continue
            if name not in bound:
                own = dtypes.as_dtype(np.asarray(x).dtype) if np.size(x) else dtypes.int64
                own = dtypes.float32 if own is dtypes.float64 and not isinstance(x, np.ndarray | np.generic) else own
                allowed = operators.allowed_dtypes(op, self.opset, name)
                bound[name] = allowed[0] if len(allowed) == 1 else own
            tensors.append(self.constant(x, bound[name]))
        return tensors

    def _add(
        self, op: str, tensors: list[Tensor | None], attributes: dict[str, Any], count: int, dtype: DType | None
    ) -> list[Tensor]:
        taken, given = operators.type_variables(op, self.opset, len(tensors), count)
        bound: dict[str, DType] = {}
        for name, x in zip(taken, tensors):
            if x is not None and bound.setdefault(name, stored_as(x.dtype)) is not stored_as(x.dtype):
                raise Refusal(f"ONNX's {op} cannot mix {bound[name]} and {x.dtype}")
        for name in given:
            if name not in bound:
                allowed = operators.allowed_dtypes(op, self.opset, name)
                assert dtype is not None or len(allowed) == 1, f"{op} needs to be told its dtype"
                bound[name] = allowed[0] if len(allowed) == 1 or dtype is None else stored_as(dtype)
        runnable = operators.runnable_dtypes(op, self.opset, tuple(bound.items()))
        inputs = [None if x is None else self.value_of(self._widened(x, runnable[n])) for n, x in zip(taken, tensors)]
        values, dims = self.emit(op, inputs, count, attributes), result_dims(op, tensors)
        return [self.wrapped(v, Fact(dims, dtype=runnable[name])).cast(bound[name]) for v, name in zip(values, given)]

    def _gathered_strings(self, texts: Tensor, indices: Tensor | None, attributes: dict[str, Any]) -> Tensor:
        """ONNX Runtime copies only the first string of each slice, so the strings are picked one by one."""
        numbers = self.op("Range", 0, self.op("Size", texts), 1)
        places = self.op("Reshape", numbers, self.shape(texts), allowzero=1)
        return self.op("Gather", self.op("Reshape", texts, [-1]), self.op("Gather", places, indices, **attributes))

    def _widened(self, x: Tensor, dtype: DType) -> Tensor:
        return x if x.dtype is dtype else self.cast(x, dtype)

    def _transpose(self, value: ir.Value, x: Tensor) -> ir.Value:
        dims = x.known_dims()
        if keeps_memory_order(x) and dims.count(None) < 2 and 0 not in dims:
            sizes = self.constant([-1 if size is None else size for size in dims], dtypes.int64)
            return self.emit("Reshape", [value, self.value_of(sizes)], 1, {})[0]
        return self.emit("Transpose", [value], 1, {"perm": x.permutation})[0]

    def _initializer(self, array: Array, dtype: DType) -> ir.Value:
        is_small = array.size <= _SMALL_ELEMENTS and not dtype.is_object
        key = (stored_as(dtype), array.shape, array.tobytes()) if is_small else object()
        if key not in self._small:
            name = self.unique_name(f"{self.prefix}/{'constant' if is_small else 'weights'}")
            tensor = ir_tensor(array, dtype)
            value = ir.Value(name=name, type=ir.TensorType(tensor.dtype), shape=tensor.shape, const_value=tensor)
            self.graph.register_initializer(value)
            self._small[key] = value
        return self._small[key]


def ir_shape(dims: Shape) -> ir.Shape | None:
    return None if dims is None else ir.Shape(dims)


def ir_tensor(array: Array, dtype: DType) -> ir.Tensor[Array] | ir.StringTensor:
    """Return an array as ONNX stores it, in an initializer or an attribute."""
    if dtype is not dtypes.string:
        return ir.Tensor(array, element_type(dtype))
    items = array.ravel().tolist()
    if any(item.decode(errors="ignore").encode() != item for item in items):
        raise Refusal("ONNX's strings are UTF-8 text, and a constant holds other bytes")
    return ir.StringTensor(items, shape=ir.Shape(array.shape))
