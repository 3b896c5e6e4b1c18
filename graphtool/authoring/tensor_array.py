"""TensorArray: a list of tensors of one dtype that loops can fill."""

from __future__ import annotations

import copy
from collections.abc import Hashable
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np

from graphtool.authoring.applying import apply_op, raw_ops
from graphtool.authoring.basics import cast
from graphtool.authoring.conversion import as_tensor, literal, own_dtype
from graphtool.authoring.emitting import building_in, graph_for
from graphtool.authoring.errors import BuildError
from graphtool.authoring.specs import TensorShape, as_shape
from graphtool.authoring.structure import Composite
from graphtool.authoring.symbolic import Operation
from graphtool.authoring.tensors import EagerTensor, Tensor
from graphtool.graph.scopes import active_graph
from graphtool.ops.families.state import tensor_array as stored
from graphtool.ops.families.state.elements import with_leading, without_leading
from graphtool.ops.families.state.handles import PAIR, held
from graphtool.tensors import dtypes
from graphtool.tensors.shapes import Shape, merge


class TensorArray(Composite):
    """Go on with the array that `write`, `scatter`, `unstack` or `split` returns: in a graph that orders the ops.

    There each index is written once. Outside any graph a write changes the array in place, may overwrite, and returns
    the array itself. With `dynamic_size` a write past the end grows it. With `clear_after_read` an element can be read
    only once. With `infer_shape` all elements have the first one's shape. An unwritten one is zeros, if that is known.

    >>> import graphtool
    >>> graphtool.TensorArray(graphtool.int32, size=3).write(0, 5).write(2, 7).stack().numpy().tolist()
    [5, 0, 7]
    """

    handle: Tensor
    flow: Tensor

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Tensor | None = None,
        flow: Tensor | None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        name: str | None = None,
    ) -> None:
        self.dtype = dtypes.as_dtype(dtype).base
        self.dynamic_size = bool(dynamic_size)
        self._infer_shape = infer_shape
        self._element_shape = as_shape(element_shape)
        self._known_size: int | None = None
        if (size is None) == (handle is None) or (handle is None) != (flow is None):
            raise BuildError("bad-argument", "a TensorArray needs either a size, or the handle and flow of another")
        if handle is not None and flow is not None:
            self.handle, self.flow = handle, flow
            return
        options: dict[str, Any] = {
            "element_shape": self._element_shape,
            "dynamic_size": self.dynamic_size,
            "clear_after_read": clear_after_read is None or bool(clear_after_read),
            "identical_element_shapes": infer_shape,
        }
        with building_in(graph_for([size])):
            count = _indices(size)
            self._known_size = None if self.dynamic_size else count.fact.integer()
            if active_graph() is None:
                array = stored.TensorArray(self.dtype, int(count), allow_overwrite=True, **options)
                self.handle, self.flow = EagerTensor(np.full(PAIR, array, object), dtypes.resource), literal(0.0)
            else:
                self.handle, self.flow = raw_ops.TensorArrayV3(
                    size=count,
                    dtype=self.dtype,
                    tensor_array_name=tensor_array_name,
                    name=name or "TensorArray",
                    **options,
                )

    @property
    def element_shape(self) -> TensorShape:
        return TensorShape(self._element_shape)

    def size(self, name: str | None = None) -> Tensor:
        size: Tensor = raw_ops.TensorArraySizeV3(handle=self.handle, flow_in=self.flow, name=name)
        return size

    def read(self, index: Any, name: str | None = None) -> Tensor:
        with self._in_use():
            value: Tensor = raw_ops.TensorArrayReadV3(
                handle=self.handle, index=_indices(index), flow_in=self.flow, dtype=self.dtype, name=name
            )
        value.set_shape(self._element_shape)
        return value

    def gather(self, indices: Any, name: str | None = None) -> Tensor:
        """Return these elements, which must have one shape, stacked."""
        with self._in_use():
            value: Tensor = raw_ops.TensorArrayGatherV3(
                handle=self._for_bulk_read(),
                indices=_indices(indices),
                flow_in=self.flow,
                dtype=self.dtype,
                element_shape=self._element_shape,
                name=name,
            )
            return value

    def stack(self, name: str | None = None) -> Tensor:
        """Return all the elements, which must have one shape, stacked."""
        with self._in_use():
            value = self.gather(raw_ops.Range(start=0, limit=self.size(), delta=1), name)
        value.set_shape(with_leading(self._known_size, self._element_shape))
        return value

    def concat(self, name: str | None = None) -> Tensor:
        """Return all the elements joined along axis 0."""
        with self._in_use():
            value: Tensor = raw_ops.TensorArrayConcatV3(
                handle=self._for_bulk_read(),
                flow_in=self.flow,
                dtype=self.dtype,
                element_shape_except0=without_leading(self._element_shape),
                name=name,
            ).value
            return value

    def write(self, index: Any, value: Any, name: str | None = None) -> Self:
        with self._in_use():
            tensor = as_tensor(value, self.dtype)
            return self._updated("TensorArrayWriteV3", name, tensor.shape.dims, index=_indices(index), value=tensor)

    def scatter(self, indices: Any, value: Any, name: str | None = None) -> Self:
        """Write each row of `value` at its index."""
        with self._in_use():
            rows = as_tensor(value, self.dtype)
            row_shape = without_leading(rows.shape.dims)
            return self._updated("TensorArrayScatterV3", name, row_shape, indices=_indices(indices), value=rows)

    def unstack(self, value: Any, name: str | None = None) -> Self:
        """Write the rows of `value` from index 0 on."""
        with self._in_use():
            rows = as_tensor(value, self.dtype)
            return self.scatter(raw_ops.Range(start=0, limit=raw_ops.Shape(input=rows)[0], delta=1), rows, name)

    def split(self, value: Any, lengths: Any, name: str | None = None) -> Self:
        """Cut `value` along axis 0 into pieces of these lengths, and write them from index 0 on."""
        with self._in_use():
            rows, sizes = as_tensor(value, self.dtype), _indices(lengths, dtypes.int64)
            distinct = set(sizes.fact.entries() or ())
            shape = with_leading(distinct.pop() if len(distinct) == 1 else None, without_leading(rows.shape.dims))
            return self._updated("TensorArraySplitV3", name, shape, value=rows, lengths=sizes)

    def grad(self, source: str, flow: Tensor | None = None, name: str | None = None) -> Self:
        """Return the array in which the gradients for `source` add up. Only an array in a graph has one."""
        if isinstance(self.handle, EagerTensor):
            raise BuildError("bad-argument", "a TensorArray outside any graph has no gradient array")
        flow = self.flow if flow is None else flow
        return self.with_components(
            raw_ops.TensorArrayGradV3(handle=self.handle, flow_in=flow, source=source, name=name)
        )

    def identity(self) -> Self:
        """Return the array under the current control dependencies."""
        return self._after(raw_ops.Identity(input=self.flow))

    def close(self, name: str | None = None) -> Operation | None:
        operation: Operation | None = raw_ops.TensorArrayCloseV3(handle=self.handle, name=name)
        return operation

    def static_part(self) -> Hashable:
        return self.dtype, self._known_size, self._infer_shape, self._element_shape

    def components(self) -> list[Any]:
        return [self.handle, self.flow]

    def with_components(self, components: list[Any]) -> Self:
        array = copy.copy(self)
        array.handle, array.flow = components
        return array

    def _in_use(self) -> AbstractContextManager[None]:
        return building_in(graph_for([self.flow]))

    def _updated(self, op: str, name: str | None, written: Shape, **inputs: Tensor) -> Self:
        shape = merge(self._element_shape, written, "the shapes of the TensorArray's elements and of the value")
        array = self._after(apply_op(op, name, handle=self.handle, flow_in=self.flow, **inputs))
        if self._infer_shape:
            array._element_shape = shape
        return array

    def _after(self, flow: Tensor) -> Self:
        return self if isinstance(flow, EagerTensor) else self.with_components([self.handle, flow])

    def _for_bulk_read(self) -> Tensor:
        """Return a handle whose elements stay when they are read.

        As in TensorFlow, only `read` clears the elements of an eager array.
        """
        if active_graph() is not None or not isinstance(self.handle, EagerTensor):
            return self.handle
        snapshot = held(self.handle.array, stored.TensorArray).snapshot()
        return EagerTensor(np.full(PAIR, snapshot, object), dtypes.resource)

    def __repr__(self) -> str:
        return f"<TensorArray dtype={self.dtype} element_shape={self.element_shape}>"


def _indices(value: Any, dtype: dtypes.DType = dtypes.int32) -> Tensor:
    found = own_dtype(value)
    return cast(value, dtype) if found is not None and found.is_integer else as_tensor(value, dtype)
