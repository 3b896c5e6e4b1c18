"""Ops on the diagonals of tensors, and of batches of matrices."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import like_first
from graphtool.ops.facts import Fact
from graphtool.ops.families.array._partial import scalar_entry
from graphtool.ops.operands import filled, scalar_of, scalar_or_vector_of, zeros
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import Dim, Dims, Shape, format_shape, merge, with_rank_at_least

_MATRIX_DIAG = ("BatchMatrixDiag", "MatrixDiag", "MatrixDiagV2", "MatrixDiagV3")
_MATRIX_DIAG_PART = ("BatchMatrixDiagPart", "MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
_MATRIX_SET_DIAG = ("BatchMatrixSetDiag", "MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
_ALIGN_BEFORE_V3 = "LEFT_LEFT"


@kernel("Diag")
def diag(diagonal: Array) -> Array:
    with_rank_at_least(diagonal.shape, 1, "the diagonal")
    result = zeros((diagonal.size, diagonal.size), diagonal.dtype)
    np.fill_diagonal(result, diagonal.ravel())
    return result.reshape(diagonal.shape * 2)


@shape_rule("Diag")
def diag_shape(diagonal: Fact) -> Shape:
    dims = with_rank_at_least(diagonal.dims, 1, "the diagonal")
    return None if dims is None else dims * 2


def _half_shape(dims: Dims) -> Shape:
    if len(dims) % 2:
        raise OpError(f"the input must have even rank, but has shape {format_shape(dims)}")
    return merge(dims[: len(dims) // 2], dims[len(dims) // 2 :], "the two halves of the input's shape")


@kernel("DiagPart")
def diag_part(x: Array) -> Array:
    _half_shape(x.shape)
    half = x.shape[: x.ndim // 2]
    return x.reshape(prod(half), prod(half)).diagonal().reshape(half)


@shape_rule("DiagPart")
def diag_part_shape(x: Fact) -> Shape:
    dims = with_rank_at_least(x.dims, 1, "the input")
    return None if dims is None else _half_shape(dims)


class Band(NamedTuple):
    """A run of diagonals, numbered upwards from the main one. Packed, they are rows with the highest first."""

    lower: int
    upper: int

    @classmethod
    def of(cls, k: Array | None) -> "Band":
        ends = [0] if k is None else scalar_or_vector_of(k, "k")
        if len(ends) not in (1, 2) or ends[0] > ends[-1]:
            raise OpError(f"k must be one diagonal, or a lower and an upper one, but is {ends}")
        return cls(ends[0], ends[-1])

    @property
    def width(self) -> int:
        return self.upper - self.lower + 1

    def longest(self, rows: int, columns: int) -> int:
        if any(end and not -rows < end < columns for end in self):
            raise OpError(f"diagonals {self.lower} to {self.upper} are out of bounds for a {rows}x{columns} matrix")
        return min(rows + min(self.upper, 0), columns - max(self.lower, 0))

    def packed_dims(self, matrices: Dims) -> Dims:
        *batch, rows, columns = matrices
        length = 0 if 0 in (rows, columns) else None
        if rows is not None and columns is not None:
            length = self.longest(rows, columns)
        return (*batch, length) if self.width == 1 else (*batch, self.width, length)

    def batch_of(self, packed: Dims) -> Dims:
        with_rank_at_least(packed, 1 if self.width == 1 else 2, "the diagonals")
        if self.width == 1:
            return packed[:-1]
        if packed[-2] not in (None, self.width):
            raise OpError(f"k names {self.width} diagonals, but {packed[-2]} are given")
        return packed[:-2]

    def matrix_size(self, length: int, rows: int, columns: int) -> tuple[int, int]:
        """Return the size of a matrix whose longest diagonal in the band has this length; -1 leaves a size open."""
        least = length - min(self.upper, 0), length + max(self.lower, 0)
        if rows == columns == -1:
            return max(least), max(least)
        rows, columns = least[0] if rows == -1 else rows, least[1] if columns == -1 else columns
        if min(rows - least[0], columns - least[1]) != 0:
            raise OpError(f"diagonals {self.lower} to {self.upper} of length {length} do not fit {rows}x{columns}")
        return rows, columns

    def places(self, rows: int, columns: int, length: int, align: str) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """Return the indices of the band's elements in its packed form, and in the matrix."""
        diagonals = np.arange(self.upper, self.lower - 1, -1)[:, np.newaxis]
        lengths = np.minimum(rows + np.minimum(diagonals, 0), columns - np.maximum(diagonals, 0))
        is_left = np.where(diagonals >= 0, align.startswith("LEFT"), align.endswith("LEFT"))
        steps = np.arange(length) - np.where(is_left, 0, length - lengths)
        packed = np.nonzero((steps >= 0) & (steps < lengths))
        in_matrix = (steps - np.minimum(diagonals, 0))[packed], (steps + np.maximum(diagonals, 0))[packed]
        return (..., *(packed[1:] if self.width == 1 else packed)), (..., *in_matrix)

    def write(self, matrices: Array, diagonals: Array, align: str) -> Array:
        if matrices.size:
            packed, in_matrix = self.places(matrices.shape[-2], matrices.shape[-1], diagonals.shape[-1], align)
            matrices[in_matrix] = diagonals[packed]
        return matrices


def _known_band(k: Fact | None) -> Band | None:
    return None if k is not None and k.value is None else Band.of(None if k is None else k.value)


def _padded_with(shape: Dims, padding: Array | None, like: Array) -> Array:
    sizes = [size or 0 for size in shape]
    if padding is None:
        return zeros(sizes, like.dtype)
    scalar_of(padding, "padding_value")
    return filled(sizes, padding)


@kernel(*_MATRIX_DIAG)
def matrix_diag(diagonals: Array, *options: Array, align: str = _ALIGN_BEFORE_V3) -> Array:
    k, num_rows, num_cols, padding = options or (np.array(0), np.array(-1), np.array(-1), None)
    band = Band.of(k)
    batch = band.batch_of(diagonals.shape)
    size = band.matrix_size(diagonals.shape[-1], scalar_of(num_rows, "num_rows"), scalar_of(num_cols, "num_cols"))
    return band.write(_padded_with((*batch, *size), padding, diagonals), diagonals, align)


@shape_rule(*_MATRIX_DIAG)
def matrix_diag_shape(diagonals: Fact, k: Fact | None = None, *options: Fact) -> Shape:
    dims, band = with_rank_at_least(diagonals.dims, 1, "the diagonals"), _known_band(k)
    if dims is None or band is None:
        return None
    rows, columns = [scalar_entry(size, "num_rows and num_cols") for size in options[:2]] or (-1, -1)
    if min(rows or 0, columns or 0) < -1:
        raise OpError(f"num_rows and num_cols must be at least -1, but are {format_shape((rows, columns))}")
    size: tuple[Dim, Dim] = (None if rows == -1 else rows, None if columns == -1 else columns)
    if dims[-1] is not None and rows is not None and columns is not None:
        size = band.matrix_size(dims[-1], rows, columns)
    return (*band.batch_of(dims), *size)


@kernel(*_MATRIX_DIAG_PART)
def matrix_diag_part(
    x: Array, k: Array | None = None, padding: Array | None = None, *, align: str = _ALIGN_BEFORE_V3
) -> Array:
    with_rank_at_least(x.shape, 2, "the input")
    band = Band.of(k)
    result = _padded_with(band.packed_dims(x.shape), padding, x)
    if result.size:
        packed, in_matrix = band.places(x.shape[-2], x.shape[-1], result.shape[-1], align)
        result[packed] = x[in_matrix]
    return result


@shape_rule(*_MATRIX_DIAG_PART)
def matrix_diag_part_shape(x: Fact, k: Fact | None = None, _padding: Fact | None = None) -> Shape:
    dims, band = with_rank_at_least(x.dims, 2, "the input"), _known_band(k)
    return None if dims is None or band is None else band.packed_dims(dims)


@kernel(*_MATRIX_SET_DIAG)
def matrix_set_diag(x: Array, diagonals: Array, k: Array | None = None, *, align: str = _ALIGN_BEFORE_V3) -> Array:
    with_rank_at_least(x.shape, 2, "the input")
    band = Band.of(k)
    merge(diagonals.shape, band.packed_dims(x.shape), "the shapes of the new and the old diagonals")
    return band.write(x.copy(), diagonals, align)


@shape_rule(*_MATRIX_SET_DIAG)
def matrix_set_diag_shape(x: Fact, diagonals: Fact, k: Fact | None = None) -> Shape:
    dims, band = with_rank_at_least(x.dims, 2, "the input"), _known_band(k)
    if diagonals.dims is None:
        return dims
    if band is None:
        return dims and merge(dims, (*diagonals.dims[: len(dims) - 2], None, None))
    if dims is not None:
        merge(diagonals.dims, band.packed_dims(dims), "the shapes of the new and the old diagonals")
    return merge(dims, (*band.batch_of(diagonals.dims), None, None))


@kernel("MatrixBandPart", "BatchMatrixBandPart")
def matrix_band_part(x: Array, num_lower: Array, num_upper: Array) -> Array:
    with_rank_at_least(x.shape, 2, "the input")
    rows, columns = x.shape[-2:]
    lower, upper = scalar_of(num_lower, "num_lower"), scalar_of(num_upper, "num_upper")
    if lower > rows or upper > columns:
        raise OpError(f"num_lower and num_upper must be at most {rows} and {columns}, but are {lower} and {upper}")
    if x.size == 0:
        return x
    up_to_band_top = np.tri(rows, columns, columns if upper < 0 else upper, bool)
    below_band = np.tri(rows, columns, -(rows if lower < 0 else lower) - 1, bool)
    return np.where(up_to_band_top & ~below_band, x, zeros((), x.dtype))


shape_rule("MatrixBandPart", "BatchMatrixBandPart")(like_first)
