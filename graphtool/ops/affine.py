"""Merging two steps of the form `x * scale + shift` into one."""

from typing import Any

import numpy as np

_LARGEST_SCALE = 2.0**24
_MOST_CANCELLATION = 64


def merged_affine(first: tuple[Any, Any], second: tuple[Any, Any]) -> tuple[Any, Any] | None:
    """Return the scale and shift of both steps together, or None if more than the last digits could change.

    A vast scale moves the point at which a result overflows. And adding a large number only to take it off again is
    the usual way to round.
    """
    with np.errstate(all="ignore"):
        scale, carried = first[0] * second[0], first[1] * second[0]
        shift = carried + second[1]
        is_moderate = np.all(np.maximum(np.abs(scale), np.abs(second[0])) <= _LARGEST_SCALE)
        keeps_digits = np.all(np.abs(carried) <= _MOST_CANCELLATION * np.maximum(np.abs(shift), np.abs(scale)))
    return (scale, shift) if is_moderate and keeps_digits else None
