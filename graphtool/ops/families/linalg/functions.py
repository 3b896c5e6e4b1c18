"""Functions of square matrices: determinants, inverses, roots, exponentials and logarithms."""

import warnings

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.linalg._matrices import each_matrix, split_square, square_matrices, square_shape
from graphtool.ops.families.math._operands import adjoint_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Shape

_SCIPY_NAMES = {"MatrixExponential": "expm", "MatrixLogarithm": "logm", "MatrixSquareRoot": "sqrtm"}
_ROUNDING = 1000  # In units of the last place.


@kernel("MatrixDeterminant", "BatchMatrixDeterminant")
def determinant(x: Array) -> Array:
    return np.asarray(np.linalg.det(square_matrices(x)))


@shape_rule("MatrixDeterminant", "BatchMatrixDeterminant")
def determinant_shape(x: Fact) -> Shape:
    return split_square(x.dims)[0]


@kernel("LogMatrixDeterminant")
def log_determinant(x: Array) -> tuple[Array, Array]:
    return np.linalg.slogdet(square_matrices(x))


@shape_rule("LogMatrixDeterminant")
def log_determinant_shape(x: Fact) -> tuple[Shape, Shape]:
    batch = determinant_shape(x)
    return batch, batch


@kernel("MatrixInverse", "BatchMatrixInverse")
def inverse(x: Array, *, adjoint: bool) -> Array:
    x = square_matrices(x)
    try:
        return np.linalg.inv(adjoint_of(x) if adjoint else x)
    except np.linalg.LinAlgError:
        raise OpError("input is not invertible") from None


@kernel(*_SCIPY_NAMES)
def matrix_function(x: Array, *, op: str) -> Array:
    import scipy.linalg

    def apply(matrix: Array) -> Array:
        if np.isfinite(matrix).all():
            result: Array = getattr(scipy.linalg, _SCIPY_NAMES[op])(matrix)
            if np.iscomplexobj(matrix) or not np.iscomplexobj(result):
                return result
            if np.abs(result.imag).max() <= _ROUNDING * np.finfo(matrix.dtype).eps * np.abs(result).max():
                return result.real  # An older SciPy leaves its rounding errors in an imaginary part.
        return np.full_like(matrix, np.nan)  # There is no answer of this type.

    with warnings.catch_warnings(action="ignore"):  # SciPy warns of singular matrices.
        return each_matrix(apply, square_matrices(x))


@shape_rule("MatrixInverse", "BatchMatrixInverse", *_SCIPY_NAMES)
def matrix_function_shape(x: Fact) -> Shape:
    return square_shape(x.dims)
