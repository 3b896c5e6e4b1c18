"""Arithmetic multiplied out, so that a formula is recognised however its steps are ordered."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np

from graphtool.export.building.tensors import Refusal, Tensor
from graphtool.export.translation import Translator
from graphtool.graph.node import Node, Output
from graphtool.ops.traits import ADDITIONS
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType

ROOTS = frozenset({*ADDITIONS, "BiasAdd", "Sub", "Mul", "RealDiv", "Div"})
ARITHMETIC = ROOTS | {"Neg", "Square", "SquaredDifference", "Pow", "Identity", "StopGradient"}
_MOST_NODES, _MOST_TERMS = 24, 16


class Mismatch(Refusal):
    """The nodes compute something else than the fusion looks for."""


@dataclass(frozen=True)
class Polynomial:
    """The coefficient of each product of symbols. A symbol is a letter, and a product is its letters in order."""

    terms: Mapping[str, Array]

    @classmethod
    def of(cls, **terms: float) -> Polynomial:
        """`one` names the constant term."""
        return cls({"" if key == "one" else key: np.array(value, float) for key, value in terms.items()})

    def __getitem__(self, symbols: str) -> Array:
        return self.terms.get(symbols, np.zeros(()))

    def __add__(self, other: Polynomial) -> Polynomial:
        return Polynomial({key: self[key] + other[key] for key in {**self.terms, **other.terms}})

    def __neg__(self) -> Polynomial:
        return Polynomial({key: -value for key, value in self.terms.items()})

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial) -> Polynomial:
        if len(self.terms) * len(other.terms) > _MOST_TERMS:
            raise Mismatch
        pairs = product(self.terms, other.terms)
        return sum((Polynomial({"".join(sorted(a + b)): self[a] * other[b]}) for a, b in pairs), Polynomial({}))

    def equals(self, other: Polynomial, dtype: DType) -> bool:
        """Whether the coefficients differ by no more than constants of this dtype are rounded."""
        tolerance = 2 * float(np.spacing(np.ones((), dtype.numpy)))
        return all(np.allclose(self[key], other[key], tolerance, 0) for key in {*self.terms, *other.terms})


def combined(node: Node, operand: Callable[[Output], Polynomial]) -> Polynomial:
    """Return what an arithmetic node makes of its operands. Raises Mismatch if that is no polynomial."""
    if node.op not in ARITHMETIC or node.attrs.of_kind("data_format", "string", "NHWC") != "NHWC":
        raise Mismatch
    x, *others = map(operand, node.inputs)
    if not others:
        return -x if node.op == "Neg" else x * x if node.op == "Square" else x
    (y,) = others
    if node.op in ("RealDiv", "Div", "Pow") and y.terms.keys() != {""}:
        raise Mismatch
    match node.op:
        case "Sub":
            return x - y
        case "SquaredDifference":
            return (x - y) * (x - y)
        case "Mul":
            return x * y
        case "RealDiv" | "Div" if y[""].all():
            return x * Polynomial({"": 1 / y[""]})
        case "Pow" if y[""].tolist() in (2, 3):
            return reduce(Polynomial.__mul__, [x] * int(y[""]))
        case "RealDiv" | "Div" | "Pow":
            raise Mismatch
    return x + y


class Expansion:
    """Multiplies out formulas in `x`, whose symbol is "x", and in the tensors that are added to `known`.

    A constant may vary along the last `axes` axes of x, and never makes a result larger than x.
    """

    def __init__(self, b: Translator, x: Output, axes: int = 0) -> None:
        self._b, self._axes, self._steps = b, axes, _MOST_NODES
        self.x = b.tensor(x)
        self.known = {x: Polynomial.of(x=1)}

    def __call__(self, tensor: Output) -> Polynomial:
        if tensor not in self.known:
            if (value := None if tensor.node is self._b.node else self._b.tensor(tensor).value) is not None:
                return self._constant(value)
            self._steps -= 1
            if self._steps < 0:
                raise Mismatch
            self.known[tensor] = self.of_node(tensor.node)
        return self.known[tensor]

    def of_node(self, node: Node) -> Polynomial:
        return combined(node, self)

    def _constant(self, value: Array) -> Polynomial:
        if not fits(value, self.x, self._axes) or not np.isfinite(value).all():
            raise Mismatch
        return Polynomial({"": value.astype(float).reshape(value.shape[max(value.ndim - self._axes, 0) :])})


def fits(value: Array, x: Tensor, axes: int) -> bool:
    """Whether a constant broadcasts to x, and varies along none but its last `axes` axes."""
    sizes = enumerate(zip(value.shape[::-1], (x.dims or ())[::-1]))
    return value.ndim <= (x.rank or 0) and all(own == 1 or (at < axes and own == size) for at, (own, size) in sizes)


def upstream(tensor: Output, through: Container[str] = ARITHMETIC) -> list[Output]:
    """Return a tensor and, nearest first, a few that it is computed from by these ops. Constants are left out."""
    found = [tensor]
    for each in found:  # It grows while it is read.
        if each.node.op in through and len(found) < _MOST_NODES:
            found += [x for x in dict.fromkeys(each.node.inputs) if x.node.op != "Const" and x not in found]
    return found
