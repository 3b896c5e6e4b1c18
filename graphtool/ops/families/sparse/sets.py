"""Ops that read each innermost row of a dense or sparse tensor as a set."""

from collections.abc import Callable

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.sparse._tensor import (
    Sparse,
    SparseShapes,
    count_and_rank,
    distinct_rows,
    places_in_runs,
    sparse_shapes,
)
from graphtool.ops.operands import zeros
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dim, Shape, merge, merge_dim, with_rank_at_least

# How many inputs make up the first operand: one if it is dense, three if it is sparse.
_FIRST_OPERAND_INPUTS = {"DenseToDenseSetOperation": 1, "DenseToSparseSetOperation": 1, "SparseToSparseSetOperation": 3}
_MEMBERSHIP: dict[str, Callable[[Array, Array], Array]] = {
    "a-b": lambda in_first, in_second: in_first & ~in_second,
    "b-a": lambda in_first, in_second: in_second & ~in_first,
    "intersection": np.logical_and,
    "union": np.logical_or,
}


def _sets(parts: tuple[Array, ...], validate_indices: bool) -> Sparse:
    if len(parts) == 1:
        (dense,) = parts
        tensor = Sparse(np.argwhere(np.ones(dense.shape, bool)), dense.ravel(), np.array(dense.shape, np.int64))
    else:
        tensor = Sparse.of(*parts).in_bounds()
        if validate_indices:
            tensor.check_order()
    with_rank_at_least(tensor.sizes, 2, "a tensor of sets")
    return tensor


def _members(indices: Array, values: Array) -> tuple[Array, Array, Array]:
    """Return the set and the value of each distinct member, sorted by both, and which member each element is."""
    alphabet, codes = np.unique(values, return_inverse=True)
    members, places = distinct_rows(np.column_stack([indices[:, :-1], codes]))
    return members[:, :-1], alphabet[members[:, -1]], places


@kernel(*_FIRST_OPERAND_INPUTS)
def combine_sets(*parts: Array, op: str, set_operation: str, validate_indices: bool) -> Sparse:
    if set_operation.lower() not in _MEMBERSHIP:
        raise OpError(f"set_operation must be one of {', '.join(_MEMBERSHIP)}, but is {set_operation!r}")
    split = _FIRST_OPERAND_INPUTS[op]
    first, second = _sets(parts[:split], validate_indices), _sets(parts[split:], validate_indices)
    merge(first.sizes[:-1], second.sizes[:-1], "the operands' shapes without their last axis")
    owners, values, places = _members(*map(np.concatenate, zip(first[:2], second[:2])))
    is_member = np.zeros((2, len(values)), bool)
    is_member[0, places[: len(first.values)]] = is_member[1, places[len(first.values) :]] = True
    kept = _MEMBERSHIP[set_operation.lower()](is_member[0], is_member[1])
    columns = places_in_runs(distinct_rows(owners[kept])[1])
    shape = np.append(first.shape[:-1], columns.max(initial=-1) + 1)
    return Sparse(np.column_stack([owners[kept], columns]), values[kept], shape)


def _rank_of_sets(parts: tuple[Fact, ...]) -> Dim:
    rank = parts[0].rank if len(parts) == 1 else count_and_rank(*parts)[1]
    if rank is not None and rank < 2:
        raise OpError(f"a tensor of sets must be at least rank 2 but is rank {rank}")
    return rank


@shape_rule(*_FIRST_OPERAND_INPUTS)
def combine_sets_shape(*parts: Fact, op: str) -> SparseShapes:
    split = _FIRST_OPERAND_INPUTS[op]
    rank = merge_dim(_rank_of_sets(parts[:split]), _rank_of_sets(parts[split:]), "the operands' ranks")
    if len(parts) == 2 and parts[0].dims and parts[1].dims:
        merge(parts[0].dims[:-1], parts[1].dims[:-1], "the operands' shapes without their last axis")
    return sparse_shapes(None, rank)


@kernel("SetSize")
def set_size(*parts: Array, validate_indices: bool) -> Array:
    tensor = _sets(parts, validate_indices)
    sizes = zeros(tensor.sizes[:-1], np.dtype(np.int32))
    np.add.at(sizes, tuple(_members(tensor.indices, tensor.values)[0].T), 1)
    return sizes


@shape_rule("SetSize")
def set_size_shape(_indices: Fact, _values: Fact, shape: Fact) -> Shape:
    dims = shape.as_shape()
    return dims and dims[:-1]
