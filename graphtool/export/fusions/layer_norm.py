"""Layer normalization over the last axes, as arithmetic on moments or as a batch norm between two reshapes."""

from contextlib import suppress
from math import prod

import numpy as np

from graphtool.export.building.tensors import Tensor
from graphtool.export.fusions import fusion
from graphtool.export.fusions._polynomials import ARITHMETIC, ROOTS, Expansion, Mismatch, Polynomial, upstream
from graphtool.export.fusions._values import is_filled_with
from graphtool.export.translation import Translator
from graphtool.graph.node import Node, Output
from graphtool.matching.matcher import Match
from graphtool.matching.patterns import op
from graphtool.ops.traits import FUSED_BATCH_NORMS, SQUARE_ROOTS
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array

# The symbols: x, its mean m, the mean s of its square, the reciprocal r of its deviation, and the normalized n.
_VARIANCE = Polynomial.of(s=1, mm=-1)
_MEANS = {"x": "m", "xx": "s"}
_STATISTICS = ARITHMETIC | {"Maximum", "Relu"}


@fusion(op({*ROOTS, "Reshape"}))
def layer_norm(b: Translator, match: Match) -> Tensor | None:
    root = Output(match.root)
    for tensor in upstream(root):
        node = tensor.node
        if node.op == "Reshape" and node.inputs[0].node.op in FUSED_BATCH_NORMS:
            with suppress(Mismatch):
                return _from_batch_norm(b, root, tensor)
        elif node.op in SQUARE_ROOTS:
            for mean in (each.node for each in upstream(node.inputs[0], _STATISTICS) if each.node.op == "Mean"):
                for x in upstream(mean.inputs[0]):
                    with suppress(Mismatch):
                        return _from_moments(b, root, tensor, x, _last_axes(b, mean))
    return None


def _last_axes(b: Translator, mean: Node) -> int:
    """Return over how many axes a Mean goes. They must be the last, and be kept."""
    rank, axes = b.tensor(mean.inputs[0]).rank, b.tensor(mean.inputs[1]).value
    if not rank or axes is None or not axes.size or not mean.signature.attrs["keep_dims"]:
        raise Mismatch
    if sorted((axes.ravel() % rank).tolist()) != list(range(rank - axes.size, rank)):
        raise Mismatch
    return axes.size


class _Moments(Expansion):
    """Knows means over the last axes too, and that a variance is not negative."""

    root: Output | None = None  # The square root of the variance, by which a formula may divide.

    def of_node(self, node: Node) -> Polynomial:
        if node.op == "Mean" and _last_axes(self._b, node) == self._axes:
            return self._mean(self(node.inputs[0]), self._b.tensor(node.inputs[0]))
        if node.op in ("Maximum", "Relu"):
            operands = [*map(self, node.inputs), Polynomial({})][:2]
            for variance, floor in (operands, operands[::-1]):
                if variance.equals(_VARIANCE, self.x.dtype) and floor.equals(Polynomial({}), self.x.dtype):
                    return variance
        if node.op in ("RealDiv", "Div") and node.inputs[1] == self.root:
            return self(node.inputs[0]) * Polynomial.of(r=1)
        return super().of_node(node)

    def _mean(self, operand: Polynomial, tensor: Tensor) -> Polynomial:
        result = Polynomial({})
        for symbols, coefficient in operand.terms.items():
            fixed, powers = symbols.replace("x", ""), "x" * symbols.count("x")
            if coefficient.size != 1 or len(powers) > 2 or tensor.rank != self.x.rank:
                raise Mismatch
            result += Polynomial({"".join(sorted(fixed + _MEANS.get(powers, ""))): coefficient})
        return result


def _from_moments(b: Translator, root: Output, deviation: Output, x: Output, axes: int) -> Tensor:
    expand = _Moments(b, x, axes)
    if not expand.x.dtype.is_floating:
        raise Mismatch
    radicand = expand(deviation.node.inputs[0])
    epsilon = radicand[""]
    if epsilon.size != 1 or not radicand.equals(_VARIANCE + Polynomial({"": epsilon}), root.dtype):
        raise Mismatch
    if deviation.node.op == "Rsqrt":
        expand.known[deviation] = Polynomial.of(r=1)
    else:
        expand.root = deviation
    result = expand(root)
    scale, offset = result["rx"], result[""]
    if "rx" not in result.terms or not result.equals(Polynomial({"rx": scale, "mr": -scale, "": offset}), root.dtype):
        raise Mismatch
    return _normalized(b, expand.x, axes, epsilon.item(), scale, offset)


def _from_batch_norm(b: Translator, root: Output, restored: Output) -> Tensor:
    """tf-keras reshapes x to [1, rows, elements, 1], and normalizes each row as a channel."""
    normalized, shape = restored.node.inputs
    rows, scale, offset, *_ = normalized.node.inputs
    attrs, dims = normalized.node.signature.attrs, b.tensor(rows).dims
    if normalized.port or rows.node.op != "Reshape" or not attrs["is_training"] or attrs["data_format"] != "NCHW":
        raise Mismatch
    source = rows.node.inputs[0]
    x = b.tensor(source)
    is_restored = shape.node.op == "Shape" and shape.node.inputs[0] == source
    if x.dims is None or not (is_restored or (b.tensor(shape).fact.entries() == x.dims and None not in x.dims)):
        raise Mismatch
    if dims is None or (dims[0], dims[3]) != (1, 1) or not is_filled_with(b, scale, 1):
        raise Mismatch
    counts = (count for count in range(1, len(x.dims) + 1) if prod(size or 0 for size in x.dims[-count:]) == dims[2])
    if (axes := next(counts, None)) is None or not is_filled_with(b, offset, 0):
        raise Mismatch
    expand = Expansion(b, source, axes)
    expand.known[restored] = Polynomial.of(n=1)
    result = expand(root)
    if not result.terms.keys() <= {"n", ""}:
        raise Mismatch
    return _normalized(b, x, axes, attrs["epsilon"], result["n"], result[""])


def _normalized(b: Translator, x: Tensor, axes: int, epsilon: float, scale: Array, offset: Array) -> Tensor:
    sizes = x.known_dims()[-axes:]
    if not all(sizes) or x.dtype is dtypes.float64 or epsilon < 0:  # ONNX takes the moments in float32.
        raise Mismatch
    weights = [b.constant(np.broadcast_to(each, tuple(filter(None, sizes))), x.dtype) for each in (scale, offset)]
    return b.op("LayerNormalization", x, *weights, axis=-axes, epsilon=epsilon, dtype=dtypes.float32)
