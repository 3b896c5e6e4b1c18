"""The three versions of the TensorArray ops. They differ in their handles; `flow` only orders them."""

import numpy as np

from graphtool.ops.common_rules import scalar
from graphtool.ops.context import KernelContext
from graphtool.ops.facts import Content, Fact
from graphtool.ops.families.state.elements import known_sizes, with_leading, without_leading
from graphtool.ops.families.state.handles import (
    PAIR,
    Handle,
    held,
    held_shape,
    no_outputs,
    pair,
    ref_handle,
    string_handle,
)
from graphtool.ops.families.state.tensor_array import TensorArray
from graphtool.ops.operands import scalar_of, vector_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, compatible, merge, merge_dim, with_rank, with_rank_at_least


def _versions(action: str) -> tuple[str, ...]:
    return tuple(f"TensorArray{action}{version}" for version in ("", "V2", "V3"))


def _outputs_for(array: TensorArray, op: str, name: str) -> Handle | tuple[Array, float]:
    if op in ("TensorArray", "TensorArrayGrad"):
        return ref_handle(array, name)
    return string_handle(array, name) if op.endswith("V2") else (np.full(PAIR, array, object), 0.0)


def _holding(handle: Handle, dtype: DType) -> TensorArray:
    array = held(handle, TensorArray)
    array.check_dtype(dtype)
    return array


@kernel(*_versions(""))
def create(
    size: Array,
    *,
    dtype: DType,
    element_shape: Shape,
    dynamic_size: bool,
    clear_after_read: bool,
    identical_element_shapes: bool = False,
    op: str,
    context: KernelContext,
) -> Handle | tuple[Array, float]:
    array = TensorArray(
        dtype,
        scalar_of(size, "the size"),
        element_shape=element_shape,
        dynamic_size=dynamic_size,
        clear_after_read=clear_after_read,
        identical_element_shapes=identical_element_shapes,
    )
    return _outputs_for(array, op, context.node_name)


@shape_rule("TensorArrayV3")
def create_shape(
    size: Fact, *, dtype: DType, element_shape: Shape, identical_element_shapes: bool
) -> tuple[Fact, Shape]:
    with_rank(size.dims, 0, "the size")
    is_uniform = identical_element_shapes or (element_shape is not None and None not in element_shape)
    return Fact(PAIR, handle=(Content(dtype, element_shape),) if is_uniform else None), ()


@kernel(*_versions("Grad"), "TensorArrayGradWithShape")
def gradient(
    handle: Handle, _flow: Array, leading: Array | None = None, *, source: str, op: str, context: KernelContext
) -> Handle | tuple[Array, float]:
    leading_sizes = () if leading is None else tuple(vector_of(leading, "shape_to_prepend"))
    return _outputs_for(held(handle, TensorArray).gradient(source, leading_sizes), op, context.node_name)


@shape_rule("TensorArrayGradV3", "TensorArrayGradWithShape")
def gradient_shape(handle: Fact, _flow: Fact, leading: Fact | None = None) -> tuple[Fact, Shape]:
    leading_dims, dims = () if leading is None else leading.as_shape(), held_shape(handle)
    if not handle.handle or leading_dims is None or dims is None:
        return Fact(PAIR), ()
    return Fact(PAIR, handle=(Content(handle.handle[0].dtype, (*leading_dims, *dims)),)), ()


@kernel(*_versions("Write"))
def write(handle: Handle, index: Array, value: Array, flow: Array) -> Array:
    held(handle, TensorArray).write(scalar_of(index, "the index"), value)
    return flow


@shape_rule(*_versions("Write"))
def write_shape(handle: Fact, index: Fact, value: Fact, flow: Fact) -> Shape:
    with_rank(index.dims, 0, "the index")
    merge(held_shape(handle), value.dims, "the shapes of the array's elements and the value")
    return with_rank(flow.dims, 0, "the flow")


@kernel(*_versions("Read"))
def read(handle: Handle, index: Array, _flow: Array, *, dtype: DType) -> Array:
    return _holding(handle, dtype).read(scalar_of(index, "the index"))


@shape_rule(*_versions("Read"))
def read_shape(handle: Fact, index: Fact, _flow: Fact) -> Shape:
    with_rank(index.dims, 0, "the index")
    return held_shape(handle)


@kernel(*_versions("Gather"))
def gather(handle: Handle, indices: Array, _flow: Array, *, dtype: DType, element_shape: Shape) -> Array:
    if not indices.size:
        known_sizes(element_shape, "gathering nothing")  # TensorFlow does not fall back on the array's own.
    return _holding(handle, dtype).gather(vector_of(indices, "the indices"), element_shape)


@shape_rule(*_versions("Gather"))
def gather_shape(handle: Fact, indices: Fact, _flow: Fact, *, element_shape: Shape) -> Shape:
    (count,) = with_rank(indices.dims, 1, "the indices")
    dims = held_shape(handle)
    return with_leading(count, merge(dims, element_shape) if compatible(dims, element_shape) else dims)


@kernel("TensorArrayPack")
def pack(handle: Handle, _flow: Array, *, dtype: DType, element_shape: Shape) -> Array:
    return _holding(handle, dtype).stack(element_shape)


@shape_rule("TensorArrayPack")
def pack_shape(_handle: Fact, _flow: Fact, *, element_shape: Shape) -> Shape:
    return with_leading(None, element_shape)


@kernel(*_versions("Scatter"))
def scatter(handle: Handle, indices: Array, value: Array, flow: Array) -> Array:
    held(handle, TensorArray).scatter(vector_of(indices, "the indices"), value)
    return flow


@shape_rule(*_versions("Scatter"))
def scatter_shape(handle: Fact, indices: Fact, value: Fact, flow: Fact) -> Shape:
    (count,) = with_rank(indices.dims, 1, "the indices")
    if dims := with_rank_at_least(value.dims, 1, "the value"):
        merge_dim(count, dims[0], "the numbers of indices and rows")
    merge(held_shape(handle), without_leading(dims), "the shapes of the array's elements and the value's rows")
    return with_rank(flow.dims, 0, "the flow")


@kernel("TensorArrayUnpack")
def unpack(handle: Handle, value: Array, flow: Array) -> Array:
    held(handle, TensorArray).unstack(value)
    return flow


@kernel(*_versions("Concat"))
def concat(handle: Handle, _flow: Array, *, dtype: DType, element_shape_except0: Shape) -> tuple[Array, Array]:
    return _holding(handle, dtype).concat(element_shape_except0)


@shape_rule(*_versions("Concat"))
def concat_shape(_handle: Fact, _flow: Fact, *, element_shape_except0: Shape) -> tuple[Shape, Shape]:
    return with_leading(None, element_shape_except0), (None,)


@kernel(*_versions("Split"))
def split(handle: Handle, value: Array, lengths: Array, flow: Array) -> Array:
    held(handle, TensorArray).split(value, vector_of(lengths, "the lengths"))
    return flow


@kernel(*_versions("Size"))
def size(handle: Handle, _flow: Array) -> int:
    return held(handle, TensorArray).size()


@kernel(*_versions("Close"))
def close(handle: Handle) -> None:
    held(handle, TensorArray).close()


shape_rule("TensorArray", "TensorArrayV2", "TensorArrayGrad", "TensorArrayGradV2")(pair)
shape_rule(*_versions("Split"), *_versions("Size"), "TensorArrayUnpack")(scalar)
shape_rule(*_versions("Close"))(no_outputs)
