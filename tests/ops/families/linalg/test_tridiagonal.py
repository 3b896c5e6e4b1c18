import numpy as np

from tests.ops.numeric_harness import compute


def test_a_singular_system_is_solved_when_it_may_be_perturbed():
    all_ones, rhs = np.ones((3, 2)), np.array([[2.0], [2.0]])
    assert np.isnan(compute("TridiagonalSolve", all_ones, rhs, perturb_singular=False)).all()
    np.testing.assert_allclose(compute("TridiagonalSolve", all_ones, rhs, perturb_singular=True).sum(), 2)
