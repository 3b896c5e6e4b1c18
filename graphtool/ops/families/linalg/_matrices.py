"""The shapes of batches of matrices, and applying a function to each."""

from collections.abc import Callable

import numpy as np

from graphtool.ops.families.math._operands import widened
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dim, Shape, merge_dim, with_rank_at_least


def split_matrices(dims: Shape, what: str = "input") -> tuple[Shape, Dim, Dim]:
    """Return the batch dimensions, the rows and the columns."""
    with_rank_at_least(dims, 2, what)
    return (None, None, None) if dims is None else (dims[:-2], dims[-2], dims[-1])


def split_square(dims: Shape) -> tuple[Shape, Dim]:
    """Return the batch dimensions and the order of square matrices."""
    batch, rows, columns = split_matrices(dims)
    return batch, merge_dim(rows, columns, "the matrix must be square: its dimensions")


def batched(batch: Shape, *sizes: Dim) -> Shape:
    return None if batch is None else (*batch, *sizes)


def square_shape(dims: Shape) -> Shape:
    batch, order = split_square(dims)
    return batched(batch, order, order)


def square_matrices(x: Array) -> Array:
    """Return square matrices in a precision that LAPACK has."""
    split_square(x.shape)
    check_allocation(x.shape[:-2], x.itemsize)  # Each of any number of empty matrices has a determinant.
    return widened(x)


def each_matrix(function: Callable[..., Array], *operands: Array) -> Array:
    """Apply a function that takes no batches. Its result has the shape of its last operand."""
    result = np.empty_like(operands[-1])
    if result.size:
        for index in np.ndindex(result.shape[:-2]):
            result[index] = function(*(operand[index] for operand in operands))
    return result
