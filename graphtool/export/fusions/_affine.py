"""Reading the matrices of a loop's body as sums of products with constant weights."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.export.fusions._polynomials import Mismatch
from graphtool.export.rules._loop_roles import behind_identities
from graphtool.graph.node import Node, Output
from graphtool.matching.constants import constant_behind, elements_of
from graphtool.ops.binding import bind_kernel
from graphtool.ops.registry import find_kernel
from graphtool.ops.traits import ADDITIONS
from graphtool.tensors.arrays import Array

# What is done to weights in a body. None of these makes a result that is larger than its inputs.
_REARRANGING = {
    "Cast",
    "ConcatV2",
    "Reshape",
    "Slice",
    "Split",
    "SplitV",
    "Squeeze",
    "StridedSlice",
    "Transpose",
    "Unpack",
}
_SELECTING = {"Split", "SplitV", "StridedSlice"}
_MOST_DEPTH = 16


class Term(NamedTuple):
    """What a matrix of weights multiplies: a source, or 1 for a bias. A `gate` scales the source, or the product."""

    source: Output | None
    gate: Output | None = None
    is_gated_after: bool = False


Affine = dict[Term, Array]


class AffineReader:
    """`constants` are the values of some arguments. `widths` has the number of columns of each possible source."""

    def __init__(self, constants: Mapping[Output, Array], widths: Mapping[Output, int | None]) -> None:
        self.widths = dict(widths)
        self._constants: dict[Output, Array | None] = dict(constants)
        self._read: dict[Output, Affine] = {}

    def width(self, source: Output) -> int:
        if not (width := self.widths.get(source)):
            raise Mismatch
        return width

    def constant(self, tensor: Output, depth: int = 0) -> Array | None:
        tensor = behind_identities(tensor)
        if tensor not in self._constants:
            node, self._constants[tensor] = tensor.node, elements_of(constant_behind(tensor))
            if node.op in _REARRANGING and depth < _MOST_DEPTH and (kernel := find_kernel(node.op)):
                inputs = [self.constant(each, depth + 1) for each in node.inputs]
                if all(each is not None for each in inputs):
                    try:
                        self._constants.update(zip(node.outputs, bind_kernel(kernel, node.signature)(*inputs)))
                    except (OpError, ValueError):
                        raise Mismatch from None
        return self._constants[tensor]

    def gate(self, tensor: Output, activation: str) -> Affine:
        """Return what the activation is applied to. Gates may be split before it or after it."""
        node = (tensor := behind_identities(tensor)).node
        if node.op in _SELECTING:
            whole = behind_identities(node.inputs[node.op == "Split"]).node
            if whole.op == activation:
                return self._selected(tensor, self._affine(whole.inputs[0], 0))
        if node.op != activation:
            raise Mismatch
        return self._affine(node.inputs[0], 0)

    def _affine(self, tensor: Output, depth: int) -> Affine:
        tensor = behind_identities(tensor)
        if depth > _MOST_DEPTH:
            raise Mismatch
        if tensor not in self._read:
            self._read[tensor] = self._computed(tensor, depth + 1)
        return self._read[tensor]

    def _computed(self, tensor: Output, depth: int) -> Affine:
        node = tensor.node
        if (value := self.constant(tensor)) is not None and value.ndim < 3 and value.shape[:-1] in ((), (1,)):
            return {Term(None): value.reshape(1, -1)}
        if node.op == "MatMul":
            return self._product(node)
        if node.op in _SELECTING:
            return self._selected(tensor, self._affine(node.inputs[node.op == "Split"], depth))
        if node.op in ADDITIONS or node.op == "BiasAdd":
            return _sum(*(self._affine(each, depth) for each in node.inputs))
        if node.op == "Mul":
            gate, other = sorted(map(behind_identities, node.inputs), key=lambda each: not _is_sigmoid(each))
            scaled = self._affine(other, depth)
            if all(term.gate is None for term in scaled) and _width(self.gate(gate, "Sigmoid")) == _width(scaled):
                return {Term(term.source, gate, True): matrix for term, matrix in scaled.items()}
        raise Mismatch

    def _product(self, node: Node) -> Affine:
        operand, weights = behind_identities(node.inputs[0]), self.constant(node.inputs[1])
        if weights is None or weights.ndim != 2 or node.signature.attrs["transpose_a"]:
            raise Mismatch
        weights, parts = weights.T if node.signature.attrs["transpose_b"] else weights, [operand]
        if operand.node.op == "ConcatV2" and self._listed(operand.node.inputs[-1]) in ([1], [-1]):
            parts = list(map(behind_identities, operand.node.inputs[:-1]))
        terms = [self._term(part) for part in parts]
        ends = np.cumsum([self.width(term.source or operand) for term in terms])
        if ends[-1] != len(weights) or len(set(terms)) < len(terms):
            raise Mismatch
        return dict(zip(terms, np.split(weights, ends[:-1])))

    def _term(self, part: Output) -> Term:
        if part in self.widths or part.node.op != "Mul":
            return Term(part)
        gate, source = sorted(map(behind_identities, part.node.inputs), key=self.widths.__contains__)
        return Term(source, gate)

    def _listed(self, tensor: Output) -> list[int]:
        if (value := self.constant(tensor)) is None:
            raise Mismatch
        return list(value.ravel().tolist())

    def _selected(self, tensor: Output, whole: Affine) -> Affine:
        """Return the columns that a split or a slice takes."""
        node, width = tensor.node, _width(whole)
        if node.op == "StridedSlice":
            attrs = node.signature.attrs
            begin, end, strides = map(self._listed, node.inputs[1:])
            others = attrs["ellipsis_mask"] | attrs["new_axis_mask"] | attrs["shrink_axis_mask"]
            if others or strides != [1, 1] or not attrs["begin_mask"] & attrs["end_mask"] & 1:
                raise Mismatch
            columns = slice(None if attrs["begin_mask"] & 2 else begin[1], None if attrs["end_mask"] & 2 else end[1])
        else:
            count = len(node.outputs)
            sizes = [width // count] * count if node.op == "Split" else self._listed(node.inputs[1])
            sizes = [width - sum(sizes) - 1 if size == -1 else size for size in sizes]
            if self._listed(node.inputs[0 if node.op == "Split" else 2]) not in ([1], [-1]) or sum(sizes) != width:
                raise Mismatch
            columns = slice(sum(sizes[: tensor.port]), sum(sizes[: tensor.port + 1]))
        if any(term.is_gated_after for term in whole) or all(term.source is None for term in whole):
            raise Mismatch
        return {term: matrix[:, columns] for term, matrix in whole.items()}


def _is_sigmoid(tensor: Output) -> bool:
    node = tensor.node
    return (behind_identities(node.inputs[node.op == "Split"]).node if node.op in _SELECTING else node).op == "Sigmoid"


def _width(affine: Affine) -> int:
    return max(int(matrix.shape[1]) for matrix in affine.values())


def _sum(one: Affine, other: Affine) -> Affine:
    width, result = max(_width(one), _width(other)), dict[Term, Array]()
    for term, matrix in (*one.items(), *other.items()):
        if matrix.shape[1] != width and (term != Term(None) or matrix.size != 1):
            raise Mismatch
        whole = np.broadcast_to(matrix, (len(matrix), width))
        result[term] = result[term] + whole if term in result else whole
    return result
