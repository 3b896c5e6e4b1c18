"""Reading and updating parts of a variable. An update costs the part, not the whole, unless a snapshot is alive."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.context import Ref
from graphtool.ops.facts import Fact
from graphtool.ops.families.array.gather import gather_along, gather_nd, gather_nd_shape, gather_shape
from graphtool.ops.families.array.scatter import scatter_nd_into, tensor_scatter_shape
from graphtool.ops.families.array.strided_slice import Masks, assign_slice, with_masks
from graphtool.ops.families.state.handles import Handle
from graphtool.ops.families.state.variables import cell_of, content_shape, editing, read_as
from graphtool.ops.operands import check_indices
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.shapes import Shape, merge, with_rank_at_least

_COMBINERS: dict[str, np.ufunc | None] = {
    "Add": np.add,
    "Div": np.divide,
    "Max": np.maximum,
    "Min": np.minimum,
    "Mul": np.multiply,
    "Sub": np.subtract,
    "Update": None,
}
_ROW_OPS = {f"{kind}Scatter{name}": ufunc for kind in ("", "Resource") for name, ufunc in _COMBINERS.items()}
_ND_OPS = {
    f"{kind}ScatterNd{name}": _COMBINERS[name]
    for kind in ("", "Resource")
    for name in ("Add", "Max", "Min", "Sub", "Update")
}


@kernel("ResourceGather")
def resource_gather(handle: Array, indices: Array, *, dtype: DType, batch_dims: int) -> Array:
    return gather_along(
        read_as(cell_of(handle), dtype.numpy), indices, _gather_axis(batch_dims, indices.ndim), batch_dims
    )


def _gather_axis(batch_dims: int, indices_rank: int) -> int:
    return batch_dims + indices_rank if batch_dims < 0 else batch_dims


@shape_rule("ResourceGather")
def resource_gather_shape(handle: Fact, indices: Fact, *, dtype: DType, batch_dims: int) -> Fact:
    axis = Fact((), value=np.array(_gather_axis(batch_dims, indices.rank or 0)))
    return gather_shape(Fact(content_shape(handle, dtype)), indices, axis, batch_dims=batch_dims)


@kernel("ResourceGatherNd")
def resource_gather_nd(handle: Array, indices: Array, *, dtype: DType) -> Array:
    return gather_nd(read_as(cell_of(handle), dtype.numpy), indices)


@shape_rule("ResourceGatherNd")
def resource_gather_nd_shape(handle: Fact, indices: Fact, *, dtype: DType) -> Shape:
    return gather_nd_shape(Fact(content_shape(handle, dtype)), indices)


def _check_row_updates(variable: Shape, indices: Shape, updates: Shape) -> None:
    with_rank_at_least(variable, 1, "the variable")
    if variable is not None and indices is not None and updates != ():
        merge(updates, indices + variable[1:], "updates.shape and indices.shape + params.shape[1:]")


@kernel(*_ROW_OPS)
def scatter_rows(variable: Handle, indices: Array, updates: Array, *, op: str) -> Ref:
    cell, combine = cell_of(variable), _ROW_OPS[op]
    shape = read_as(cell, updates.dtype).shape
    _check_row_updates(shape, indices.shape, updates.shape)
    check_indices(indices, shape[0])
    if 0 in shape:
        return cell
    rows, slices = indices.reshape(-1), np.broadcast_to(updates, indices.shape + shape[1:]).reshape(-1, *shape[1:])
    with editing(cell) as target:
        if combine is np.divide and updates.dtype.kind in "iu":
            _divide_integers(target, rows, slices)
        else:
            scatter_nd_into(target, rows, slices, combine)
    return cell


def _divide_integers(target: Array, rows: Array, divisors: Array) -> None:
    """Divide towards zero, as C does: the magnitudes by flooring, with the signs put back afterwards."""
    if not divisors.all():
        raise OpError("integer division by zero")
    touched, places = np.unique(rows, return_inverse=True)
    magnitudes, signs = np.abs(target[touched]), np.sign(target[touched])
    np.floor_divide.at(magnitudes, places, np.abs(divisors))
    np.multiply.at(signs, places, np.sign(divisors))
    target[touched] = magnitudes * signs


@shape_rule(*_ROW_OPS)
def scatter_rows_shape(variable: Fact, indices: Fact, updates: Fact) -> Shape:
    _check_row_updates(content_shape(variable), indices.dims, updates.dims)
    return content_shape(variable)


@kernel(*_ND_OPS)
def scatter_nd(variable: Handle, indices: Array, updates: Array, *, bad_indices_policy: str, op: str) -> Ref:
    cell = cell_of(variable)
    read_as(cell, updates.dtype)
    with editing(cell) as target:
        scatter_nd_into(target, indices, updates, _ND_OPS[op], bad_indices_policy)
    return cell


@shape_rule(*_ND_OPS)
def scatter_nd_shape(variable: Fact, indices: Fact, updates: Fact) -> Shape:
    return tensor_scatter_shape(Fact(content_shape(variable)), indices, updates)


@kernel("StridedSliceAssign", "ResourceStridedSliceAssign")
@with_masks
def slice_assign(variable: Handle, begin: Array, end: Array, strides: Array, value: Array, masks: Masks) -> Ref:
    cell = cell_of(variable)
    read_as(cell, value.dtype)
    with editing(cell) as target:
        assign_slice(target, begin, end, strides, value, masks)
    return cell


@shape_rule("StridedSliceAssign", "ResourceStridedSliceAssign")
def slice_assign_shape(variable: Fact, *_others: Fact) -> Shape:
    return content_shape(variable)
