"""Whether two arrays agree. Every comparison of results or weights ends here."""

from typing import NamedTuple

import numpy as np

from graphtool.diagnostics import plural
from graphtool.tensors.arrays import Array, as_array
from graphtool.tensors.npz import in_numpy_types
from graphtool.tensors.shapes import format_shape

DEFAULT_RTOL = 1e-4
DEFAULT_ATOL = 1e-5


class Mismatch(NamedTuple):
    """How two arrays differ. `largest` is the largest absolute difference, where they are numbers of one shape."""

    description: str
    largest: float | None = None


def compare_arrays(
    actual: Array, expected: Array, *, rtol: float = DEFAULT_RTOL, atol: float = DEFAULT_ATOL
) -> Mismatch | None:
    """Return how two arrays differ, or None if they agree.

    Floats of any width agree within `atol + rtol * |expected|`, and NaN equals NaN. All else must be equal. Strings
    are compared as an `.npz` file holds them, which is without trailing zero bytes.
    """
    actual, expected = _comparable(actual), _comparable(expected)
    if _kind(actual) != _kind(expected):
        return Mismatch(f"it holds {_kind(actual)} where {_kind(expected)} are expected")
    if actual.shape != expected.shape:
        return Mismatch(f"it has shape {format_shape(actual.shape)} where {format_shape(expected.shape)} is expected")
    positions, gaps = differences(actual.ravel(), expected.ravel(), rtol, atol)
    return _worst(actual, expected, positions, gaps) if len(positions) else None


def differences(actual: Array, expected: Array, rtol: float, atol: float) -> tuple[Array, Array]:
    """Return the positions at which two vectors disagree, and how far apart they are there: NaN for strings."""
    with np.errstate(all="ignore"):
        positions = np.flatnonzero(actual != expected)
        if actual.dtype.kind in "OSUMm" or actual.dtype.type is np.void:
            return positions, np.full(len(positions), np.nan)
        found, wanted = in_numpy_types(actual[positions]), in_numpy_types(expected[positions])
        if np.result_type(found, wanted).kind in "iu":
            # Large neighbours are one float, so subtract first. Wrapping round does no harm.
            high, low = np.maximum(found, wanted).astype(np.uint64), np.minimum(found, wanted).astype(np.uint64)
            return positions, (high - low).astype(np.float64)
        is_exact, wide = found.dtype.kind not in "fc", np.result_type(found, np.float64)
        found, wanted = found.astype(wide), wanted.astype(wide)
        apart = slice(None) if is_exact else ~np.isclose(found, wanted, max(rtol, 0), max(atol, 0), equal_nan=True)
        return positions[apart], np.abs(found[apart] - wanted[apart])


def _comparable(array: Array) -> Array:
    return in_numpy_types(as_array(array) if array.dtype.kind == "U" else array)


def _kind(array: Array) -> str:
    kinds = {"f": "floats", "c": "complex numbers", "i": "integers", "u": "integers", "b": "booleans", "S": "strings"}
    return kinds.get(array.dtype.kind, f"{array.dtype} values")


def _worst(actual: Array, expected: Array, positions: Array, gaps: Array) -> Mismatch:
    found, wanted = actual.ravel()[positions], expected.ravel()[positions]
    worst, largest, how_much = 0, None, ""
    if actual.dtype.kind in "iufc":
        worst = int(gaps.argmax())
        largest = float(gaps[worst])
        how_much = f" by up to {largest:.3g}"
    index = [int(position) for position in np.unravel_index(positions[worst], actual.shape)]
    count = f"{len(positions):,} of {plural(actual.size, 'value')} {'differs' if len(positions) == 1 else 'differ'}"
    return Mismatch(f"{count}{how_much}: at {index} it is {found[worst]!s:.60}, not {wanted[worst]!s:.60}", largest)
