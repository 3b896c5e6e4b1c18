"""Activation functions that TensorFlow writes as several ops: Gelu, HardSigmoid and PRelu."""

from contextlib import suppress
from math import pi, sqrt

from graphtool.export.building.tensors import Tensor
from graphtool.export.fusions import fusion
from graphtool.export.fusions._polynomials import Expansion, Mismatch, Polynomial, fits, upstream
from graphtool.export.rules.nn.fused import GELU_CUBIC, gelu
from graphtool.export.translation import Translator
from graphtool.graph.node import Output
from graphtool.matching.matcher import Match
from graphtool.matching.patterns import op
from graphtool.ops.traits import ADDITIONS

# For each function f that a Gelu is written with: its argument, and the result.
_GELUS = {
    "Erf": (Polynomial.of(x=sqrt(0.5)), Polynomial.of(x=0.5, fx=0.5)),
    "Erfc": (Polynomial.of(x=-sqrt(0.5)), Polynomial.of(fx=0.5)),
    "Tanh": (Polynomial.of(x=sqrt(2 / pi), xxx=sqrt(2 / pi) * GELU_CUBIC), Polynomial.of(x=0.5, fx=0.5)),
}


@fusion(op({"Mul", "RealDiv", *ADDITIONS}))
def activation(b: Translator, match: Match) -> Tensor | None:
    """Recognise a formula in x and in one function of x."""
    root = Output(match.root)
    for function in (each for each in upstream(root) if each.node.op in _GELUS or each.node.op == "Relu6"):
        for x in reversed(upstream(function.node.inputs[0]) if root.dtype.is_floating else ()):
            with suppress(Mismatch):
                expand = Expansion(b, x)
                argument = expand(function.node.inputs[0])
                expand.known[function] = Polynomial.of(f=1)
                return _activated(b, expand.x, function.node.op, argument, expand(root))
    return None


def _activated(b: Translator, x: Tensor, function: str, argument: Polynomial, result: Polynomial) -> Tensor:
    if function in _GELUS:
        if all(found.equals(wanted, x.dtype) for found, wanted in zip((argument, result), _GELUS[function])):
            return gelu(b, x, approximate=function == "Tanh")
    elif result.equals(Polynomial.of(f=1 / 6), x.dtype):
        return _hard_sigmoid(b, x, argument * Polynomial.of(one=1 / 6))
    elif result.equals(Polynomial.of(fx=1 / 6), x.dtype):
        return x * _hard_sigmoid(b, x, argument * Polynomial.of(one=1 / 6))
    raise Mismatch


def _hard_sigmoid(b: Translator, x: Tensor, argument: Polynomial) -> Tensor:
    slope = float(argument["x"])
    # OpenVINO computes other offsets wrongly.
    if not x.dtype.is_floating or not argument.equals(Polynomial.of(x=slope, one=0.5), x.dtype):
        raise Mismatch
    return b.op("HardSigmoid", x, alpha=slope, beta=0.5)


@fusion("Maximum(Minimum(line=*, high=1), low=0)")
@fusion("ClipByValue(line=*, low=0, high=1)")
def clipped_line(b: Translator, match: Match) -> Tensor | None:
    line = match.captures["line"]
    if any(b.tensor(match.captures[bound]).rank for bound in ("low", "high")):
        return None
    for x in reversed(upstream(line)[1:]):
        with suppress(Mismatch):
            expand = Expansion(b, x)
            return _hard_sigmoid(b, expand.x, expand(line))
    return None


@fusion("Mul(x=*, factor=1)")
def unscaled(b: Translator, match: Match) -> Tensor | None:
    """Keras 3's swish multiplies by 1, which keeps runtimes from recognising it."""
    x, factor = (b.tensor(match.captures[name]) for name in ("x", "factor"))
    return x if x.dtype.is_floating and factor.rank == 0 and factor.value == 1 else None


@fusion("Add|AddV2(Relu(x=*), Mul(slope=Const, Relu(Neg(x=*))))")
def parametric_relu(b: Translator, match: Match) -> Tensor | None:
    x, slope = (b.tensor(match.captures[name]) for name in ("x", "slope"))
    if not x.dtype.is_floating or not fits(slope.known_value("slope"), x, x.rank or 0):
        return None
    return b.op("PRelu", x, -slope)
