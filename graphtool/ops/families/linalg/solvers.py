"""Linear systems: general, triangular, banded and least squares."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.linalg._matrices import batched, split_matrices, split_square
from graphtool.ops.families.math._operands import adjoint_of, conjugated, widened
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dim, Shape, broadcast, merge, merge_dim, with_rank

_GENERAL = ("MatrixSolve", "BatchMatrixSolve")
_TRIANGULAR = ("MatrixTriangularSolve", "BatchMatrixTriangularSolve")
_LEAST_SQUARES = ("MatrixSolveLs", "BatchMatrixSolveLs")


def _split_rhs(rhs: Shape, equations: Dim) -> tuple[Shape, Dim, Dim]:
    batch, rows, columns = split_matrices(rhs, "rhs")
    return batch, merge_dim(equations, rows, "the numbers of rows in the matrix and the right-hand side"), columns


def _square_solution_shape(matrix: Shape, rhs: Shape, op: str) -> Shape:
    batch, order = split_square(matrix)
    rhs_batch, order, columns = _split_rhs(rhs, order)
    batch = broadcast(batch, rhs_batch) if op in _TRIANGULAR else merge(batch, rhs_batch, "the batch dimensions")
    return batched(batch, order, columns)


@shape_rule(*_GENERAL, *_TRIANGULAR)
def square_solution_shape(matrix: Fact, rhs: Fact, *, op: str) -> Shape:
    return _square_solution_shape(matrix.dims, rhs.dims, op)


@kernel(*_GENERAL)
def solve(matrix: Array, rhs: Array, *, adjoint: bool, op: str) -> Array:
    _square_solution_shape(matrix.shape, rhs.shape, op)
    if rhs.size == 0:
        return rhs
    try:
        return np.linalg.solve(widened(adjoint_of(matrix) if adjoint else matrix), widened(rhs))
    except np.linalg.LinAlgError:
        raise OpError("input matrix is not invertible") from None


def _broadcast_copy(matrix: Array, rhs: Array) -> Array:
    """Return the right-hand sides, one for each system, to be solved in place."""
    shape = np.broadcast_shapes(matrix.shape[:-2], rhs.shape[:-2]) + rhs.shape[-2:]
    check_allocation(shape, rhs.itemsize)
    return np.array(np.broadcast_to(widened(rhs), shape), order="C")


def _substitute(matrix: Array, x: Array, lower: bool) -> None:
    """Solve in place by halves, so that nearly all the work is in large matrix products."""
    order = matrix.shape[-1]
    if order == 1:
        x /= matrix
        return
    halves = slice(order // 2), slice(order // 2, None)
    first, second = halves if lower else reversed(halves)
    _substitute(matrix[..., first, first], x[..., first, :], lower)
    x[..., second, :] -= matrix[..., second, first] @ x[..., first, :]
    _substitute(matrix[..., second, second], x[..., second, :], lower)


@kernel(*_TRIANGULAR)
def triangular_solve(matrix: Array, rhs: Array, *, lower: bool, adjoint: bool, op: str) -> Array:
    _square_solution_shape(matrix.shape, rhs.shape, op)
    x = _broadcast_copy(matrix, rhs)
    if x.size:
        _substitute(widened(adjoint_of(matrix) if adjoint else matrix), x, lower != adjoint)
    return x


def _banded_solution_shape(bands: Shape, rhs: Shape) -> Shape:
    batch, count, order = split_matrices(bands, "bands")
    rhs_batch, order, columns = _split_rhs(rhs, order)
    if count == 0:
        raise OpError("the number of bands must be positive, but is 0")
    return batched(broadcast(batch, rhs_batch), order, columns)


@kernel("BandedTriangularSolve")
def banded_triangular_solve(bands: Array, rhs: Array, *, lower: bool, adjoint: bool) -> Array:
    """Band `d` away from the diagonal holds, at position `i`, the entry of the matrix's row `i`."""
    _banded_solution_shape(bands.shape, rhs.shape)
    result = _broadcast_copy(bands, rhs)
    # Reversing both the equations and the unknowns turns an upper triangle into a lower one.
    bands, x = (widened(bands), result) if lower else (widened(bands)[..., ::-1, ::-1], result[..., ::-1, :])
    bands = conjugated(bands) if adjoint else bands
    count, order = bands.shape[-2:]
    for row in reversed(range(order)) if adjoint else range(order):
        reach = min(count - 1, row)
        entries, earlier = bands[..., reach:0:-1, row, None], x[..., row - reach : row, :]
        if not adjoint:
            x[..., row, :] -= (entries * earlier).sum(axis=-2)
        x[..., row, :] /= bands[..., 0, row, None]
        if adjoint:
            earlier -= entries * x[..., row, None, :]
    return result


@shape_rule("BandedTriangularSolve")
def banded_triangular_solve_shape(bands: Fact, rhs: Fact) -> Shape:
    return _banded_solution_shape(bands.dims, rhs.dims)


def _least_squares_shape(matrix: Shape, rhs: Shape, regularizer: Shape) -> Shape:
    with_rank(regularizer, 0, "l2_regularizer")
    batch, equations, unknowns = split_matrices(matrix)
    rhs_batch, _, columns = _split_rhs(rhs, equations)
    return batched(merge(batch, rhs_batch, "the batch dimensions"), unknowns, columns)


def _solve_normal_equations(gram: Array, rhs: Array, regularizer: float) -> Array:
    try:
        factor = np.linalg.cholesky(gram + regularizer * np.eye(gram.shape[-1], dtype=gram.dtype))
    except np.linalg.LinAlgError:
        hint = "set fast to false, or give an l2_regularizer above 0"
        raise OpError("input matrix was rank deficient or ill-conditioned", hint=hint) from None
    x = rhs.copy()
    _substitute(factor, x, lower=True)
    _substitute(adjoint_of(factor), x, lower=False)
    return x


@kernel(*_LEAST_SQUARES)
def least_squares(matrix: Array, rhs: Array, l2_regularizer: Array, *, fast: bool) -> Array:
    _least_squares_shape(matrix.shape, rhs.shape, l2_regularizer.shape)
    if l2_regularizer < 0:
        raise OpError(f"l2_regularizer must be >= 0, but is {l2_regularizer}")
    check_allocation((*matrix.shape[:-2], matrix.shape[-1], rhs.shape[-1]), rhs.itemsize)
    matrix, rhs = widened(matrix), widened(rhs)
    adjoint = adjoint_of(matrix)
    if matrix.size == 0 or rhs.size == 0:
        return np.asarray(adjoint @ rhs)
    if not fast:  # The solution of least norm, which takes no regularizer.
        cutoff = np.finfo(matrix.dtype).eps * min(matrix.shape[-2:])
        return np.asarray(np.linalg.pinv(np.asarray_chkfinite(matrix), cutoff) @ rhs)
    if matrix.shape[-2] >= matrix.shape[-1]:
        return _solve_normal_equations(adjoint @ matrix, adjoint @ rhs, float(l2_regularizer))
    return np.asarray(adjoint @ _solve_normal_equations(matrix @ adjoint, rhs, float(l2_regularizer)))


@shape_rule(*_LEAST_SQUARES)
def least_squares_shape(matrix: Fact, rhs: Fact, l2_regularizer: Fact) -> Shape:
    return _least_squares_shape(matrix.dims, rhs.dims, l2_regularizer.dims)
