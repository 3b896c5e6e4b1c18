"""Matrix products and the cross product."""

from math import prod

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.math._operands import SMALL_RESULT, adjoint_of, widened
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims, Shape, broadcast, merge, merge_dim, with_rank, with_rank_at_least

_MATRIX_PRODUCTS = ("MatMul", "SparseMatMul")
_BATCH_PRODUCTS = ("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")


def _product_dims(a: Dims, b: Dims, transpose_a: bool, transpose_b: bool) -> Dims:
    rows, a_inner = reversed(a) if transpose_a else a
    b_inner, columns = reversed(b) if transpose_b else b
    merge_dim(a_inner, b_inner, "matrix size-incompatible: the inner dimensions")
    return rows, columns


def _matrix_product_shape(a: Shape, b: Shape, transpose_a: bool, transpose_b: bool) -> Dims:
    return _product_dims(with_rank(a, 2), with_rank(b, 2), transpose_a, transpose_b)


@kernel(*_MATRIX_PRODUCTS)
def mat_mul(a: Array, b: Array, *, transpose_a: bool, transpose_b: bool) -> Array:
    left, right = a.T if transpose_a else a, b.T if transpose_b else b
    if a.ndim != 2 or b.ndim != 2 or left.shape[1] != right.shape[0]:
        _matrix_product_shape(a.shape, b.shape, transpose_a, transpose_b)
    if left.shape[0] * right.shape[1] > SMALL_RESULT:
        check_allocation((left.shape[0], right.shape[1]), a.itemsize)
    product: Array = widened(left) @ widened(right)
    return product


@shape_rule(*_MATRIX_PRODUCTS)
def mat_mul_shape(a: Fact, b: Fact, *, transpose_a: bool, transpose_b: bool) -> Shape:
    return _matrix_product_shape(a.dims, b.dims, transpose_a, transpose_b)


def _batch_product_shape(x: Shape, y: Shape, adj_x: bool, adj_y: bool, op: str) -> Shape:
    with_rank_at_least(x, 2)
    with_rank_at_least(y, 2)
    matrix = _product_dims(x[-2:] if x else (None, None), y[-2:] if y else (None, None), adj_x, adj_y)
    batches = x and x[:-2], y and y[:-2]
    batch = merge(*batches, "the batch dimensions") if op == "BatchMatMul" else broadcast(*batches)
    return None if batch is None else batch + matrix


@kernel(*_BATCH_PRODUCTS)
def batch_mat_mul(x: Array, y: Array, *, adj_x: bool, adj_y: bool, op: str, Tout: DType | None = None) -> Array:
    shape = [size or 0 for size in _batch_product_shape(x.shape, y.shape, adj_x, adj_y, op) or ()]
    if prod(shape) > SMALL_RESULT:
        check_allocation(shape, x.itemsize)
    if Tout is not None:
        x, y = x.astype(Tout.numpy, copy=False), y.astype(Tout.numpy, copy=False)
    x, y = widened(adjoint_of(x) if adj_x else x), widened(adjoint_of(y) if adj_y else y)
    if prod(y.shape[:-2]) == 1:  # A dense layer: one large product beats many small ones.
        x, y = x.reshape(prod(x.shape[:-1]), x.shape[-1]), y.reshape(y.shape[-2:])
    product: Array = x @ y
    return product.reshape(shape)


@shape_rule(*_BATCH_PRODUCTS)
def batch_mat_mul_shape(x: Fact, y: Fact, *, adj_x: bool, adj_y: bool, op: str) -> Shape:
    return _batch_product_shape(x.dims, y.dims, adj_x, adj_y, op)


def _cross_shape(a: Shape, b: Shape) -> Shape:
    dims = with_rank_at_least(merge(a, b), 1)
    if dims and dims[-1] not in (None, 3):
        raise OpError(f"the last dimension must be 3 but is {dims[-1]}")
    return dims and (*dims[:-1], 3)


@kernel("Cross")
def cross(a: Array, b: Array) -> Array:
    _cross_shape(a.shape, b.shape)
    return np.cross(widened(a), widened(b))


@shape_rule("Cross")
def cross_shape(a: Fact, b: Fact) -> Shape:
    return _cross_shape(a.dims, b.dims)
