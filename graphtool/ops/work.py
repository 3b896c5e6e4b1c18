"""Rough times of the kernels that can spend many seconds in one native call, counted in multiply-adds."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from math import prod
from typing import Any

from graphtool.opdefs.attrs import Attrs
from graphtool.opdefs.spec import Signature
from graphtool.ops.traits import SPECIAL_FUNCTIONS
from graphtool.system.watchdog import is_watched, require_time
from graphtool.tensors.arrays import Array

# Multiply-adds a second on one core. NumPy has no fast product of integers.
_FLOAT_RATE, _INTEGER_RATE = 4e10, 1e9
_Count = Callable[..., float]


def _product(attrs: Attrs, a: Array, b: Array, *_rest: Array) -> float:
    if min(a.ndim, b.ndim) < 2:
        return 0
    columns = b.shape[-2 if attrs.get("transpose_b") or attrs.get("adj_y") else -1]
    batch = [1] * (b.ndim - a.ndim) + [*a.shape[:-2]], [1] * (a.ndim - b.ndim) + [*b.shape[:-2]]
    return float(prod(map(max, *batch)) * prod(a.shape[-2:]) * columns)


def _convolution_tap(_attrs: Attrs, images: Array, filters: Array, *_rest: Array) -> float:
    positions = images.size // max(*images.shape[1:], 1)
    return float(positions * prod(filters.shape[-2:]))


def _einsum(attrs: Attrs, *operands: Array) -> float:
    sizes: dict[str, int] = {}
    for labels, operand in zip(attrs["equation"].partition("->")[0].split(","), operands):
        before, _, after = labels.partition("...")
        sizes |= zip(before, operand.shape)
        sizes |= zip(after[::-1], operand.shape[::-1])
        sizes["..."] = max(sizes.get("...", 1), prod(operand.shape[len(before) : operand.ndim - len(after)]))
    return float(prod(sizes.values()))


def _elementwise(cost: int, _attrs: Attrs, *operands: Array) -> float:
    sizes = zip_longest(*(operand.shape[::-1] for operand in operands), fillvalue=1)
    return float(cost * prod(map(max, sizes)))


def _factoring(cost: int, _attrs: Attrs, *matrices: Array) -> float:
    return float(cost * max(each.size for each in matrices) * min(matrices[0].shape[-2:], default=0))


_DIRECT = """Cholesky CholeskyGrad Lu LogMatrixDeterminant MatrixDeterminant MatrixInverse MatrixSolve
    MatrixTriangularSolve Qr"""
_ITERATIVE = "Eig MatrixExponential MatrixLogarithm MatrixSolveLs MatrixSquareRoot SelfAdjointEig SelfAdjointEigV2 Svd"
_PRODUCTS = "MatMul MatMulV2 MatMulV3 SparseMatMul QuantizedMatMul _FusedMatMul"
_SERIES = "Betainc Expint Igamma IgammaGradA Igammac Polygamma RandomGammaGrad Zeta"
# By op, without the "Batch" that some begin with.
_MULTIPLY_ADDS: dict[str, _Count] = {
    **dict.fromkeys(_PRODUCTS.split(), _product),
    **dict.fromkeys(("Conv", "Conv2D", "Conv3D", "_FusedConv2D", "_FusedConv3D"), _convolution_tap),
    **dict.fromkeys(_DIRECT.split(), partial(_factoring, 4)),
    **dict.fromkeys(_ITERATIVE.split(), partial(_factoring, 50)),
    **dict.fromkeys(SPECIAL_FUNCTIONS - {"Erf", "Ndtri"}, partial(_elementwise, 4_000)),
    **dict.fromkeys(_SERIES.split(), partial(_elementwise, 16_000)),
    "Erfinv": partial(_elementwise, 200_000),
    "Einsum": _einsum,
}


def announcing_work(call: Callable[..., Sequence[Any]], signature: Signature) -> Callable[..., Sequence[Any]]:
    """Return a bound kernel that raises Overspent, rather than start on what a watchdog could not interrupt in time."""
    count = _MULTIPLY_ADDS.get(signature.spec.name.removeprefix("Batch"))
    if count is None or not is_watched():
        return call
    dtype = signature.input_dtypes[0]
    rate = _FLOAT_RATE * 4 / max(dtype.size, 4) if dtype.is_floating or dtype.is_complex else _INTEGER_RATE

    def announced(*inputs: Array) -> Sequence[Any]:
        require_time(count(signature.attrs, *inputs) / rate)
        return call(*inputs)

    return announced
