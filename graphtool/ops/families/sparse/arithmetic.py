"""Arithmetic between a sparse tensor and a sparse or dense one."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.array.scatter import scatter_nd_into
from graphtool.ops.families.math._operands import adjoint_of, conjugated, is_integer, widened
from graphtool.ops.families.sparse._tensor import Sparse, SparseShapes, count_and_rank, distinct_rows, sparse_shapes
from graphtool.ops.families.sparse.layout import gradient_of_elements
from graphtool.ops.operands import scalar_of, zeros
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, broadcast, format_shape, merge, merge_dim, with_rank

_EXTREMES = {"SparseSparseMaximum": np.maximum, "SparseSparseMinimum": np.minimum}
_WITH_DENSE = ("SparseDenseCwiseAdd", "SparseDenseCwiseDiv", "SparseDenseCwiseMul")


def _aligned(first: Sparse, second: Sparse) -> tuple[Array, Array, Array]:
    """Return the coordinates that either tensor stores, the two values at each, and whether both store it."""
    merge(first.sizes, second.sizes, "the operands' dense shapes")
    indices, places = distinct_rows(np.concatenate([first.indices, second.indices]))
    values = np.zeros((2, len(indices)), first.values.dtype)
    values[0, places[: len(first.values)]] = first.values
    values[1, places[len(first.values) :]] = second.values
    return indices, values, np.bincount(places) > 1


@kernel("SparseAdd")
def add(*parts: Array) -> Sparse:
    """Drop a sum that is smaller than the threshold, but never an element that only one operand has."""
    first, second = Sparse.of(*parts[:3]).in_bounds(), Sparse.of(*parts[3:6]).in_bounds()
    indices, values, in_both = _aligned(first, second)
    sums = values[0] + values[1]
    return Sparse(indices, sums, first.shape).select(~in_both | (abs(sums) >= scalar_of(parts[6], "thresh")))


@shape_rule("SparseAdd")
def add_shape(*parts: Fact) -> SparseShapes:
    return sparse_shapes(None, count_and_rank(*parts[:3])[1])


@kernel("SparseAddGrad")
def add_grad(dy: Array, first: Array, second: Array, result: Array) -> tuple[Array, Array]:
    return gradient_of_elements(dy, result, first), gradient_of_elements(dy, result, second)


@shape_rule("SparseAddGrad")
def add_grad_shape(_dy: Fact, first: Fact, second: Fact, _result: Fact) -> tuple[Shape, Shape]:
    return with_rank(first.dims, 2, "a_indices")[:1], with_rank(second.dims, 2, "b_indices")[:1]


@kernel(*_EXTREMES)
def extreme(*parts: Array, op: str) -> tuple[Array, Array]:
    indices, values, _ = _aligned(Sparse.of(*parts[:3]), Sparse.of(*parts[3:]))
    return indices, _EXTREMES[op](values[0], values[1])


@shape_rule(*_EXTREMES)
def extreme_shape(*parts: Fact) -> tuple[Shape, Shape]:
    return add_shape(*parts)[:2]


@kernel(*_WITH_DENSE)
def combine_with_dense(indices: Array, values: Array, shape: Array, dense: Array, *, op: str) -> Array:
    sizes = Sparse.of(indices, values, shape).in_bounds().sizes
    if broadcast(sizes, dense.shape) != sizes:
        raise OpError(f"the dense shape {format_shape(dense.shape)} must broadcast to {format_shape(sizes)}")
    others = dense[tuple((indices[:, len(sizes) - dense.ndim :] % np.array(dense.shape, np.int64)).T)]
    if op.endswith("Add"):
        return np.asarray(values + others)
    if op.endswith("Mul"):
        return np.asarray(values * others)
    if not is_integer(values):
        return np.asarray(values / others)
    if not np.all(others):
        raise OpError("integer division by zero")
    return np.asarray((values - np.fmod(values, others)) // others)


@shape_rule(*_WITH_DENSE)
def combine_with_dense_shape(indices: Fact, values: Fact, shape: Fact, _dense: Fact) -> Shape:
    return count_and_rank(indices, values, shape)[:1]


@kernel("SparseTensorDenseAdd")
def add_to_dense(indices: Array, values: Array, shape: Array, dense: Array) -> Array:
    merge(Sparse.of(indices, values, shape).sizes, dense.shape, "the operands' shapes")
    result = dense.copy()
    scatter_nd_into(result, indices, values, np.add)
    return result


@shape_rule("SparseTensorDenseAdd")
def add_to_dense_shape(_indices: Fact, _values: Fact, _shape: Fact, dense: Fact) -> Shape:
    return dense.dims


@kernel("SparseTensorDenseMatMul")
def mat_mul(indices: Array, values: Array, shape: Array, dense: Array, *, adjoint_a: bool, adjoint_b: bool) -> Array:
    sizes = Sparse.of(indices, values, shape).in_bounds().sizes
    _product_shape(sizes, dense.shape, adjoint_a, adjoint_b)
    rows, columns = indices.T[::-1] if adjoint_a else indices.T
    dense = adjoint_of(dense) if adjoint_b else dense
    check_allocation((len(values), dense.shape[1]), dense.itemsize)
    terms = widened(dense[columns]) * widened(conjugated(values) if adjoint_a else values)[:, np.newaxis]
    result = zeros((sizes[adjoint_a], dense.shape[1]), terms.dtype)
    if result.size:
        scatter_nd_into(result, rows[:, np.newaxis], terms, np.add)
    return result


def _product_shape(sparse: Shape, dense: Shape, adjoint_a: bool, adjoint_b: bool) -> Shape:
    left, right = with_rank(sparse, 2, "the sparse operand"), with_rank(dense, 2, "the dense operand")
    merge_dim(left[not adjoint_a], right[adjoint_b], "the inner dimensions")
    return left[adjoint_a], right[not adjoint_b]


@shape_rule("SparseTensorDenseMatMul")
def mat_mul_shape(indices: Fact, values: Fact, shape: Fact, dense: Fact, *, adjoint_a: bool, adjoint_b: bool) -> Shape:
    count_and_rank(indices, values, shape)
    return _product_shape(shape.as_shape(), dense.dims, adjoint_a, adjoint_b)
