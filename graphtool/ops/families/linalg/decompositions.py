"""Factorizations and eigenvalues."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.linalg._matrices import (
    batched,
    each_matrix,
    split_matrices,
    split_square,
    square_matrices,
    square_shape,
)
from graphtool.ops.families.math._operands import adjoint_of, widened
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dim, Shape, merge

_UNUSED = np.zeros(0)  # For vectors that were not asked for; TensorFlow infers this shape, and leaves them unset.


def _cholesky_or_nan(matrix: Array) -> Array:
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return np.tril(np.full_like(matrix, np.nan))


@kernel("Cholesky", "BatchCholesky")
def cholesky(x: Array) -> Array:
    x = square_matrices(x)
    try:
        return np.linalg.cholesky(x)
    except np.linalg.LinAlgError:  # Only the matrices that are not positive definite become NaN.
        return each_matrix(_cholesky_or_nan, x)


@kernel("CholeskyGrad", "BatchCholeskyGrad")
def cholesky_gradient(factor: Array, grad: Array) -> Array:
    merge(factor.shape, grad.shape)
    factor = np.tril(square_matrices(factor))
    middle = np.tril(adjoint_of(factor) @ np.tril(grad)) * (1 - np.eye(factor.shape[-1]) / 2)
    inverse = np.linalg.inv(factor)
    result = adjoint_of(inverse) @ middle @ inverse
    return np.asarray((result + adjoint_of(result)) / 2)


@shape_rule("Cholesky", "BatchCholesky", "CholeskyGrad", "BatchCholeskyGrad")
def cholesky_shape(x: Fact, *_grad: Fact) -> Shape:
    return square_shape(x.dims)


@kernel("Lu")
def lu(x: Array) -> tuple[Array, Array]:
    import scipy.linalg

    x = square_matrices(x)
    if x.size == 0:
        return x, np.zeros(x.shape[:-1], np.intp)
    if x.shape[-1] == 1:  # SciPy gives such batches a permutation of the wrong shape.
        packed, permutation = x, np.zeros(x.shape[:-1], np.intp)
    else:
        rows, lower, upper = scipy.linalg.lu(x, p_indices=True, check_finite=False)
        packed, permutation = np.tril(lower, -1) + upper, np.argsort(rows, axis=-1)
    if not (np.abs(packed.diagonal(0, -2, -1)) > 0).all():
        raise OpError("input is not invertible")
    return packed, permutation


@shape_rule("Lu")
def lu_shape(x: Fact) -> tuple[Shape, Shape]:
    batch, order = split_square(x.dims)
    return batched(batch, order, order), batched(batch, order)


def _smaller(rows: Dim, columns: Dim) -> Dim:
    if rows == 0 or columns == 0:
        return 0
    return None if rows is None or columns is None else min(rows, columns)


def _check_full_basis(x: Array, order: int) -> None:
    check_allocation((*x.shape[:-2], order, order), x.itemsize)


@kernel("Qr")
def qr(x: Array, *, full_matrices: bool) -> tuple[Array, Array]:
    split_matrices(x.shape)
    if full_matrices:
        _check_full_basis(x, x.shape[-2])
    return np.linalg.qr(widened(x), "complete" if full_matrices else "reduced")


@shape_rule("Qr")
def qr_shape(x: Fact, *, full_matrices: bool) -> tuple[Shape, Shape]:
    batch, rows, columns = split_matrices(x.dims)
    inner = rows if full_matrices else _smaller(rows, columns)
    return batched(batch, rows, inner), batched(batch, inner, columns)


@kernel("Svd", "BatchSvd")
def svd(x: Array, *, compute_uv: bool, full_matrices: bool) -> tuple[Array, Array, Array]:
    split_matrices(x.shape)
    # LAPACK fails, or never ends, on values that are not finite. TensorFlow answers with NaN.
    finite = np.asarray(np.isfinite(x).all(axis=(-2, -1), keepdims=True))
    x = np.where(finite, widened(x), 0)
    if not compute_uv:
        return np.where(finite[..., 0], np.linalg.svd(x, compute_uv=False), np.nan), _UNUSED, _UNUSED
    if full_matrices:
        _check_full_basis(x, max(x.shape[-2:]))
    u, s, adjoint_v = np.linalg.svd(x, full_matrices)
    return (
        np.where(finite[..., 0], s, np.nan),
        np.where(finite, u, np.nan),
        np.where(finite, adjoint_of(adjoint_v), np.nan),
    )


@shape_rule("Svd", "BatchSvd")
def svd_shape(x: Fact, *, compute_uv: bool, full_matrices: bool) -> tuple[Shape, Shape, Shape]:
    batch, rows, columns = split_matrices(x.dims)
    count = _smaller(rows, columns)
    u, v = (batched(batch, size, size if full_matrices else count) if compute_uv else (0,) for size in (rows, columns))
    return batched(batch, count), u, v


@kernel("SelfAdjointEigV2", "BatchSelfAdjointEigV2")
def self_adjoint_eig(x: Array, *, compute_v: bool) -> tuple[Array, Array]:
    x = square_matrices(x)
    return np.linalg.eigh(x) if compute_v else (np.linalg.eigvalsh(x), _UNUSED)


@kernel("Eig")
def eig(x: Array, *, compute_v: bool) -> tuple[Array, Array]:
    """The eigenvalues come in order of magnitude."""
    x = square_matrices(x)
    values, vectors = np.linalg.eig(x)
    order = np.argsort(np.abs(values), axis=-1, kind="stable")
    return np.take_along_axis(values, order, -1), np.take_along_axis(
        vectors, order[..., None, :], -1
    ) if compute_v else _UNUSED


@shape_rule("SelfAdjointEigV2", "BatchSelfAdjointEigV2", "Eig")
def eig_shape(x: Fact, *, compute_v: bool) -> tuple[Shape, Shape]:
    batch, order = split_square(x.dims)
    return batched(batch, order), batched(batch, order, order) if compute_v else (0,)


@kernel("SelfAdjointEig", "BatchSelfAdjointEig")
def stacked_eig(x: Array) -> Array:
    """The eigenvalues are the first row, and the eigenvectors are the columns below them."""
    values, vectors = np.linalg.eigh(square_matrices(x))
    return np.concatenate([values[..., None, :], vectors], axis=-2)


@shape_rule("SelfAdjointEig", "BatchSelfAdjointEig")
def stacked_eig_shape(x: Fact) -> Shape:
    batch, order = split_square(x.dims)
    return batched(batch, None if order is None else order + 1, order)
