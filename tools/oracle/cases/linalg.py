"""Decompositions, solvers and Einsum."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from tools.oracle.case import Case, sample

FLAGS = (False, True)
SQUARES = [((3, 3), "float32"), ((2, 4, 4), "float64"), ((2, 1, 2, 2), "complex128"), ((2, 1, 1), "float32")]
SQUARES += [((0, 2, 2), "float32"), ((0, 0), "float32")]
SINGULAR = np.array([[1.0, 2.0], [2.0, 4.0]])
EINSUMS = [
    ("ij,jk->ik", (2, 3), (3, 4)),
    ("abc,cde->abde", (2, 1, 3), (3, 2, 2)),
    ("aecd,abcd->acbe", (2, 3, 2, 2), (2, 1, 2, 2)),
    ("...ij,...jk->...ik", (2, 1, 2, 3), (3, 3, 2)),
    ("i...,...i->...", (2, 3), (2,)),
    ("i,j->ji", (2,), (3,)),
    ("i,i->", (3,), (3,)),
    (",->", (), ()),
    ("ij,ij->ij", (2, 3), (2, 3)),
    ("iij,kl->jk", (2, 2, 3), (2, 2)),
    ("ij,jk->iik", (2, 3), (3, 2)),
    ("ij,jk->ik", (2, 0), (0, 2)),
    ("ij,jk->ik", (2, 1), (3, 2)),
    ("...i,i->", (2, 3), (3,)),
    ("ii->", (3, 3)),
    ("ii->i", (3, 3)),
    ("i->ii", (3,)),
    ("aB...->...Ba", (2, 3, 2)),
    ("ii->i", (2, 3)),
    ("ij->i", (2,)),
]


def dominant(rng: np.random.Generator, shape: tuple[int, ...], dtype: str) -> np.ndarray:
    """Return well-conditioned matrices."""
    return sample(rng, shape, dtype, -1, 1) + 5 * np.eye(*shape[-2:], dtype=dtype)


def square_functions(rng: np.random.Generator) -> Iterator[Case]:
    plain = ("Cholesky", "LogMatrixDeterminant", "Lu", "MatrixDeterminant", "MatrixInverse", "MatrixSquareRoot")
    for shape, dtype in SQUARES:
        x = dominant(rng, shape, dtype)
        yield from (Case(op, x) for op in (*plain, "MatrixExponential"))
        yield Case("Lu", np.roll(x, 1, -2), output_idx_type="int64")
        yield Case("MatrixInverse", x, adjoint=True)
        yield Case("MatrixLogarithm", x.astype("complex128"))
        yield Case("SelfAdjointEigV2", x).shapes_only()
        output_type = "complex64" if dtype == "float32" else "complex128"
        yield Case("Eig", x, Tout=output_type).shapes_only()
        if dtype != "complex128":
            yield Case("CholeskyGrad", x, sample(rng, shape, dtype))
            yield Case("SelfAdjointEig", x).shapes_only()
    for op, x in product(plain[:-1], (SINGULAR, np.stack([np.eye(2), -np.eye(2)]), np.ones((2, 3)), np.ones(2))):
        # Above the diagonal, TensorFlow leaves a failed Cholesky factor unset.
        yield Case(op, x).shapes_only() if op == "Cholesky" else Case(op, x)
    for op in ("BatchCholesky", "BatchMatrixDeterminant", "BatchMatrixInverse"):
        yield Case(op, dominant(rng, (2, 2, 2), "float32"))
    yield Case("MatrixSquareRoot", np.array([[0.0, -2.0], [2.0, 0.0]]))
    yield Case("MatrixInverse", dominant(rng, (2, 2), "float16"))


def factorizations(rng: np.random.Generator) -> Iterator[Case]:
    for shape, full in product([(3, 3), (2, 4, 2), (2, 3), (0, 2, 3), (3,)], FLAGS):
        yield Case("Qr", sample(rng, shape), full_matrices=full)
        yield Case("Svd", sample(rng, shape), full_matrices=full).shapes_only()
        yield Case("Svd", sample(rng, shape, "complex128"), full_matrices=full).shapes_only()
    yield Case("Qr", sample(rng, (3, 2), "complex128"))


def solvers(rng: np.random.Generator) -> Iterator[Case]:
    for (shape, dtype), adjoint in product(SQUARES, FLAGS):
        x, rhs = dominant(rng, shape, dtype), sample(rng, (*shape[:-1], 2), dtype)
        yield Case("MatrixSolve", x, rhs, adjoint=adjoint)
        yield from (Case("MatrixTriangularSolve", x, rhs, adjoint=adjoint, lower=lower) for lower in FLAGS)
    for op in ("MatrixSolve", "MatrixTriangularSolve", "BatchMatrixSolve", "BatchMatrixTriangularSolve"):
        for rhs_shape in [(2, 3, 1), (2, 2, 1), (3,)]:
            yield Case(op, dominant(rng, (2, 3, 3), "float32"), sample(rng, rhs_shape))
        yield Case(op, np.array([[1.0, 0], [1, 0]]), np.array([[1.0], [2]]))
    yield Case("MatrixTriangularSolve", dominant(rng, (2, 1, 3, 3), "float32"), sample(rng, (2, 3, 1)))
    for lower, adjoint, count in product(FLAGS, FLAGS, (1, 3, 5)):
        bands, rhs = sample(rng, (2, count, 4), "complex128", 1, 3), sample(rng, (4, 2), "complex128")
        yield Case("BandedTriangularSolve", bands, rhs, lower=lower, adjoint=adjoint)
    for shape, fast, dtype in product([(4, 2), (2, 2, 3), (3, 3)], FLAGS, ("float64", "complex128")):
        rhs = sample(rng, (*shape[:-1], 2), dtype)
        yield Case("MatrixSolveLs", dominant(rng, shape, dtype), rhs, np.float64(rng.choice([0, 0.5])), fast=fast)
    for fast in FLAGS:
        yield Case("MatrixSolveLs", np.array([[1.0, 0], [2, 0]]), np.ones((2, 1)), np.float64(0), fast=fast)
    for order, dtype in product((1, 2, 5), ("float32", "complex128")):
        diagonals, rhs = sample(rng, (2, 3, order), dtype, -1, 1), sample(rng, (2, order, 2), dtype)
        diagonals[:, 1] += 4
        yield from (Case("TridiagonalSolve", diagonals, rhs, partial_pivoting=pivot) for pivot in FLAGS)
        yield Case("TridiagonalMatMul", *np.split(diagonals, 3, axis=1), rhs)
    for shape in [(3, 2), (3, 1), (2, 2)]:
        yield Case("TridiagonalSolve", np.zeros(shape), np.ones((shape[1], 1)))


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for group in (square_functions, factorizations, solvers):
        yield from group(rng)
    for equation, *shapes in EINSUMS:
        for dtype in ("float32", rng.choice(["int32", "bfloat16", "complex128"])):
            yield Case("Einsum", [sample(rng, shape, dtype, -2, 2) for shape in shapes], equation=equation)
