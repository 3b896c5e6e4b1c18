"""Recognising an LSTM, a GRU or a simple cell in a loop's body, by what it computes."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import permutations
from string import ascii_letters
from typing import NamedTuple

import numpy as np

from graphtool.export.fusions._affine import Affine, AffineReader, Term
from graphtool.export.fusions._polynomials import ARITHMETIC, Mismatch, Polynomial, combined
from graphtool.export.rules._loop_roles import behind_identities
from graphtool.graph.node import Output
from graphtool.tensors.arrays import Array

_MOST_STEPS = 24


class Cell(NamedTuple):
    """ONNX's op, with its gates in ONNX's order. `states` are the body's arguments: h, and c for an LSTM."""

    op: str
    source: Output
    states: tuple[Output, ...]
    weights: Array
    recurrent_weights: Array
    biases: Array
    linear_before_reset: bool = False


def find_cell(read: AffineReader, h: Output, updates: Mapping[Output, Output]) -> Cell | None:
    """Return the cell whose hidden state is `h`. `updates` has the next value of each state."""
    with suppress(Mismatch):
        if updates[h].node.op == "Tanh":
            return _cell("RNN", read, (h,), [read.gate(updates[h], "Tanh")])
        formula = _Formula(read)
        result = formula(updates[h])
        for first, second in permutations([each for each in formula.symbols if each != h], 2):
            with suppress(Mismatch):
                if len(result.terms) > 1:
                    return _gru(read, formula, result, h, first, second)
                if formula.equals(result, (1, first, second)) and second.node.op == "Tanh":
                    return _lstm(read, h, first, behind_identities(second.node.inputs[0]), updates)
    return None


class _Formula:
    """Multiplies out arithmetic, with a symbol for each tensor that something else computes."""

    def __init__(self, read: AffineReader) -> None:
        self._read, self._steps = read, _MOST_STEPS
        self.symbols: dict[Output, str] = {}

    def __call__(self, tensor: Output) -> Polynomial:
        self._steps -= 1
        value = self._read.constant(tensor)
        if self._steps < 0 or (value is not None and value.shape != ()):
            raise Mismatch
        if value is not None:
            return Polynomial.of(one=float(value))
        if tensor.node.op in ARITHMETIC:
            return combined(tensor.node, self)
        return Polynomial({self.symbols.setdefault(tensor, ascii_letters[len(self.symbols)]): np.ones(())})

    def equals(self, result: Polynomial, *terms: tuple[int, *tuple[Output, ...]]) -> bool:
        """Each term is a coefficient and its factors."""
        wanted = {"".join(sorted(self.symbols.get(each, "?") for each in factors)): sign for sign, *factors in terms}
        return {key: value.item() for key, value in result.terms.items() if value} == wanted


def _lstm(read: AffineReader, h: Output, output: Output, next_c: Output, updates: Mapping[Output, Output]) -> Cell:
    formula = _Formula(read)
    result = formula(next_c)
    for c, forget, admit, candidate in permutations(formula.symbols, 4) if len(formula.symbols) == 4 else ():
        if updates.get(c) == next_c and formula.equals(result, (1, c, forget), (1, admit, candidate)):
            with suppress(Mismatch):
                gates = [
                    *(read.gate(each, "Sigmoid") for each in (admit, output, forget)),
                    read.gate(candidate, "Tanh"),
                ]
                return _cell("LSTM", read, (h, c), gates)
    raise Mismatch


def _gru(read: AffineReader, formula: _Formula, result: Polynomial, h: Output, z: Output, new: Output) -> Cell:
    update, candidate = read.gate(z, "Sigmoid"), read.gate(new, "Tanh")
    if formula.equals(result, (1, h), (-1, z, h), (1, z, new)):  # 1 - sigmoid(a) is sigmoid(-a).
        update = {term: -matrix for term, matrix in update.items()}
    elif not formula.equals(result, (1, new), (1, z, h), (-1, z, new)):
        raise Mismatch
    gated = {term: matrix for term, matrix in candidate.items() if term.gate is not None}
    resets = {(term.gate, term.is_gated_after) for term in gated}
    if len(resets) != 1 or Term(h) in candidate or not {term.source for term in gated} <= {h, None}:
        raise Mismatch
    ((reset, is_after),) = resets
    assert reset is not None
    plain = {term: matrix for term, matrix in candidate.items() if term not in gated}
    plain |= {Term(h): matrix for term, matrix in gated.items() if term.source == h}
    cell = _cell("GRU", read, (h,), [update, read.gate(reset, "Sigmoid"), plain])
    for bias in (matrix[0] for term, matrix in gated.items() if term.source is None):
        cell.biases[-len(bias) :] = bias
    return cell._replace(linear_before_reset=is_after)


def _cell(op: str, read: AffineReader, states: tuple[Output, ...], gates: list[Affine]) -> Cell:
    """The gates must read nothing but the hidden state and one input."""
    h, size = states[0], read.width(states[0])
    inputs = {term.source for gate in gates for term in gate if term.source not in (h, None)}
    source = inputs.pop() if len(inputs) == 1 else None
    is_plain = all(term.gate is None and matrix.shape[1] == size for gate in gates for term, matrix in gate.items())
    if source is None or not is_plain or read.width(states[-1]) != size:
        raise Mismatch

    def matrices(of: Output | None) -> Iterator[Array]:
        absent = np.zeros((1 if of is None else read.width(of), size), h.dtype.numpy)
        return (gate.get(Term(of), absent).T for gate in gates)

    weights, recurrent, biases = (np.concatenate(list(matrices(each))) for each in (source, h, None))
    return Cell(op, source, states, weights, recurrent, np.concatenate([biases, np.zeros_like(biases)]).ravel())
