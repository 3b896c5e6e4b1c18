"""A sparse tensor: a matrix with the coordinates of each stored element, their values, and the dense shape."""

from typing import NamedTuple

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.array.gather import rows_in_bounds
from graphtool.ops.operands import check_sizes
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dim, Shape, merge_dim, with_rank

SparseShapes = tuple[Shape, Shape, Shape]


def count_and_rank(indices: Fact, values: Fact, shape: Fact) -> tuple[Dim, Dim]:
    """Check the ranks of a sparse tensor's parts. Return its number of stored elements, and its rank."""
    count, rank = with_rank(indices.dims, 2, "the indices of a sparse tensor")
    (value_count,) = with_rank(values.dims, 1, "the values of a sparse tensor")
    (shape_length,) = with_rank(shape.dims, 1, "the shape of a sparse tensor")
    return value_count if count is None else count, shape_length if rank is None else rank


def sparse_shapes(count: Dim, rank: Dim) -> SparseShapes:
    return (count, rank), (count,), (rank,)


def row_order(indices: Array) -> Array:
    """Return the stable permutation that sorts coordinates in row-major order."""
    return np.lexsort(indices.T[::-1]) if indices.size else np.arange(len(indices))


def distinct_rows(indices: Array) -> tuple[Array, Array]:
    """Return the distinct coordinates in row-major order, and for each given one its place among them."""
    order = row_order(indices)
    ordered = indices[order]
    is_new = np.ones(len(indices), bool)
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    places = np.empty_like(order)
    places[order] = np.cumsum(is_new) - 1
    return ordered[is_new], places


def places_in_runs(labels: Array) -> Array:
    """Return for each of the sorted labels how many equal ones come before it."""
    return np.arange(len(labels)) - np.searchsorted(labels, labels)


class Sparse(NamedTuple):
    indices: Array
    values: Array
    shape: Array

    @classmethod
    def of(cls, indices: Array, values: Array, shape: Array) -> "Sparse":
        """Return the tensor, having checked that its parts fit together."""
        count, rank = count_and_rank(Fact(indices.shape), Fact(values.shape), Fact(shape.shape))
        merge_dim(count, len(values), "the numbers of indices and values")
        merge_dim(rank, len(shape), "the lengths of an index and of the dense shape")
        check_sizes(shape.tolist(), "the dense shape")
        return cls(indices, values, shape)

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(self.shape.tolist())

    def in_bounds(self) -> "Sparse":
        rows_in_bounds(self.indices, self.sizes, "ERROR")
        return self

    def check_order(self) -> None:
        """Refuse coordinates that are not strictly increasing in row-major order."""
        places = distinct_rows(self.indices)[1]
        steps = np.diff(places)
        if (steps <= 0).any():
            at = int(np.argmax(steps <= 0)) + 1
            fault = "repeated" if steps[at - 1] == 0 else "out of order"
            hint = "sort the tensor with SparseReorder (tf.sparse.reorder)" if steps[at - 1] else None
            raise OpError(f"indices[{at}] = {self.indices[at].tolist()} is {fault}", hint=hint)

    def select(self, elements: Array) -> "Sparse":
        return Sparse(self.indices[elements], self.values[elements], self.shape)

    def ordered(self) -> "Sparse":
        return self.select(row_order(self.indices))
