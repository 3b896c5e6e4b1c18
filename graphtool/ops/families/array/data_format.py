"""Translating axes and sizes from one data format, such as NHWC, to another."""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.common_rules import like_first
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.shapes import format_shape


def _check_formats(source: str, target: str) -> None:
    if len(source) not in (4, 5) or len(set(source)) != len(source) or sorted(source) != sorted(target):
        raise OpError(f"the formats must be two orders of the same 4 or 5 letters, but are {source!r} and {target!r}")


@kernel("DataFormatDimMap")
def map_axes(axes: Array, *, src_format: str, dst_format: str) -> Array:
    _check_formats(src_format, dst_format)
    return np.array([dst_format.index(letter) for letter in src_format]).take(axes % len(src_format))


@kernel("DataFormatVecPermute")
def permute_sizes(x: Array, *, src_format: str, dst_format: str) -> Array:
    """The input has an entry, or a pair, for each axis or for each spatial axis."""
    _check_formats(src_format, dst_format)
    rank = len(src_format)
    if x.ndim == 0 or len(x) not in (rank, rank - 2) or x.shape[1:] not in ((), (2,)):
        raise OpError(f"expected {rank} or {rank - 2} entries or pairs, but found shape {format_shape(x.shape)}")
    letters = [letter for letter in src_format if len(x) == rank or letter not in "NC"]
    return x[[letters.index(letter) for letter in dst_format if letter in letters]]


shape_rule("DataFormatDimMap", "DataFormatVecPermute")(like_first)
