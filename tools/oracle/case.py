"""One op case to ask TensorFlow about, and the seeded arrays that cases are made of."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Quantized:
    """An input of a quantized dtype, such as "quint8"."""

    values: np.ndarray
    dtype: str


class Case:
    """An op with its inputs in declared order (a list for a list input) and its attrs as `tf.raw_ops` takes them.

    A Python number becomes int32 or float32. Where TensorFlow refuses the case, the refusal is what is recorded.
    """

    def __init__(self, op: str, /, *inputs: Any, **attrs: Any) -> None:
        self.op = op
        self.inputs = inputs
        self.attrs = attrs
        self.tolerance: float | None = None
        self.compares_values = True
        self.guesses_unknown_inputs = False
        self.needs_xla = False
        self.successor: Case | None = None

    def within(self, tolerance: float) -> "Case":
        """Compare floats with this relative and absolute tolerance in place of their dtype's."""
        self.tolerance = tolerance
        return self

    def where_tensorflow_guesses(self) -> "Case":
        """For a shape rule that takes an unknown input to have its usual value, which no sound rule can match."""
        self.guesses_unknown_inputs = True
        return self

    def under_xla(self) -> "Case":
        """For an op that TensorFlow runs only when it is compiled."""
        self.needs_xla = True
        return self

    def replaced_by(self, successor: "Case") -> "Case":
        """For an op that TensorFlow does not run on a CPU: the results are those of the op that it has in its place."""
        self.successor = successor
        return self

    def shapes_only(self) -> "Case":
        """For results that are not unique, such as eigenvectors, whose values need a test of their own."""
        self.compares_values = False
        return self


def sample(
    rng: np.random.Generator, shape: Any, dtype: Any = "float32", low: float = -4, high: float = 4
) -> np.ndarray:
    """Return random elements of any dtype. Floats are multiples of 1/16, which compress well."""
    if dtype == "string":
        return np.asarray(rng.choice(np.array([b"", b"a", b"bc", b"d\0", "é".encode()], object), shape), object)
    if dtype == "bfloat16":
        from ml_dtypes import bfloat16 as dtype
    kind = np.dtype(dtype).kind
    if kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if kind in "iu":
        return np.asarray(rng.integers(max(low, 0) if kind == "u" else low, high, shape, endpoint=True), dtype)
    values = rng.integers(low * 16, high * 16, shape, endpoint=True) / 16
    return np.asarray(values + 1j * sample(rng, shape, "float64", low, high) if kind == "c" else values).astype(dtype)
