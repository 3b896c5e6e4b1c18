"""Vectors are unique only up to a phase, so they are checked by multiplying the factors together again."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.ops.numeric_harness import compute


def matrices(*shape):
    rng = np.random.default_rng(0)
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


@pytest.mark.parametrize("op", ["Svd", "BatchSvd"])
@pytest.mark.parametrize("shape", [(2, 4, 3), (2, 5)])
def test_singular_vectors_rebuild_the_matrix(op, shape):
    x = matrices(*shape)
    s, u, v = compute(op, x, compute_uv=True, full_matrices=False)
    assert_allclose(u * s[..., None, :] @ v.conj().mT, x)
    assert (np.diff(s) <= 0).all()
    assert_allclose(compute(op, x, compute_uv=False, full_matrices=False)[0], s)


def test_only_the_matrix_that_is_not_finite_has_nan_singular_values():
    s, _, _ = compute("Svd", np.array([[[np.inf]], [[-2.0]]]), compute_uv=True, full_matrices=False)
    assert_allclose(s, [[np.nan], [2]])


def test_only_the_matrix_that_is_not_positive_definite_has_a_nan_factor():
    assert_allclose(compute("Cholesky", np.array([[[-1.0]], [[4.0]]])), [[[np.nan]], [[2]]])


@pytest.mark.parametrize("op", ["SelfAdjointEigV2", "BatchSelfAdjointEigV2"])
def test_self_adjoint_eigenvectors_come_from_the_lower_triangle(op):
    x = matrices(2, 3, 3)
    x += x.conj().mT
    values, vectors = compute(op, np.tril(x), compute_v=True)
    assert_allclose(x @ vectors, vectors * values[..., None, :])
    assert (np.diff(values) >= 0).all()
    assert_allclose(compute(op, np.tril(x), compute_v=False)[0], values)


@pytest.mark.parametrize("op", ["SelfAdjointEig", "BatchSelfAdjointEig"])
def test_the_oldest_eigen_op_stacks_values_on_vectors(op):
    assert_allclose(np.abs(compute(op, np.diag([3.0, 2.0]))), [[2, 3], [0, 1], [1, 0]])


def test_general_eigenvalues_rise_in_magnitude():
    x = matrices(2, 4, 4)
    values, vectors = compute("Eig", x, compute_v=True)
    assert_allclose(x @ vectors, vectors * values[..., None, :])
    assert (np.diff(np.abs(values)) >= 0).all()
