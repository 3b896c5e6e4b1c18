"""The values that a maximum and a minimum start from."""

from typing import Any

import numpy as np

from graphtool.tensors.arrays import Array


def value_range(x: Array) -> tuple[Any, Any]:
    """Return the least and greatest value of an array's type, which are infinite for floats."""
    if x.dtype.kind in "iu":
        limits = np.iinfo(x.dtype)
        return limits.min, limits.max
    return -np.inf, np.inf


def finite_range(x: Array) -> tuple[Any, Any]:
    """Return the least and greatest finite value of an array's type."""
    if x.dtype.kind in "iu":
        return value_range(x)
    greatest = float(np.nextafter(np.array(np.inf, x.real.dtype), np.array(0, x.real.dtype)))
    return -greatest, greatest
