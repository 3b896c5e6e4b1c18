"""Matrices given as three diagonals. The superdiagonal's last element and the subdiagonal's first are padding."""

from functools import partial

import numpy as np

from graphtool.ops.facts import Fact
from graphtool.ops.families.linalg._matrices import batched, each_matrix, split_matrices
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape, merge, merge_dim


def _result_shape(diagonals: Shape, count: int, rhs: Shape) -> Shape:
    batch, found, order = split_matrices(diagonals, "diagonals")
    rhs_batch, rows, columns = split_matrices(rhs, "rhs")
    merge_dim(count, found, "the expected and the given number of diagonals")
    order = merge_dim(order, rows, "the length of the diagonals and the number of rows in rhs")
    return batched(merge(batch, rhs_batch, "the batch dimensions"), order, columns)


@kernel("TridiagonalMatMul")
def tridiagonal_mat_mul(above: Array, main: Array, below: Array, rhs: Array) -> Array:
    for diagonal in (above, main, below):
        _result_shape(diagonal.shape, 1, rhs.shape)
    product: Array = main.mT * rhs
    product[..., :-1, :] += above.mT[..., :-1, :] * rhs[..., 1:, :]
    product[..., 1:, :] += below.mT[..., 1:, :] * rhs[..., :-1, :]
    return product


@shape_rule("TridiagonalMatMul")
def tridiagonal_mat_mul_shape(above: Fact, main: Fact, below: Fact, rhs: Fact) -> Shape:
    return _result_shape(merge(above.dims, merge(main.dims, below.dims)), 1, rhs.dims)


def _solve_one(diagonals: Array, rhs: Array, *, perturb: bool) -> Array:
    import scipy.linalg

    above, main, below = diagonals
    bands = np.stack([np.roll(above, 1), main, np.roll(below, -1)])
    try:
        if main.size > 1 or main.all():  # SciPy divides by a lone zero without complaint.
            return scipy.linalg.solve_banded((1, 1), bands, rhs, check_finite=False)
    except np.linalg.LinAlgError:
        pass
    if not perturb:
        return np.full_like(rhs, np.nan)
    bands = diagonals.copy()
    bands[1] += np.finfo(main.dtype).eps * (np.abs(diagonals).max() or 1)
    return _solve_one(bands, rhs, perturb=False)


@kernel("TridiagonalSolve")
def tridiagonal_solve(diagonals: Array, rhs: Array, *, perturb_singular: bool) -> Array:
    """A singular system gives NaN, unless it may be nudged. Pivoting is always on, as it never does harm."""
    _result_shape(diagonals.shape, 3, rhs.shape)
    return each_matrix(partial(_solve_one, perturb=perturb_singular), diagonals, rhs)


@shape_rule("TridiagonalSolve")
def tridiagonal_solve_shape(diagonals: Fact, rhs: Fact) -> Shape:
    return _result_shape(diagonals.dims, 3, rhs.dims)
