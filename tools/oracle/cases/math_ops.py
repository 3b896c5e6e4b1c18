"""Element-wise ops, casts, ranges and matrix products."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from tools.oracle.case import Case, sample

EDGES = np.array([0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2, 1e-6, 20, -20, 200, -200, np.inf, -np.inf, np.nan], "f")
FEW_EDGES = np.array([0, 1, -1, 0.1, 2, -2.5, np.inf, -np.inf, np.nan], "f")
HALVES = ("float16", "bfloat16")
ANALYTIC = (
    "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Exp Expm1 Inv Log Log1p Neg Reciprocal Rsqrt Sigmoid Sign Sin Sinh Sqrt "
    "Square Tan Tanh"
)
REAL = "Abs Ceil Erf Floor IsFinite IsInf IsNan Rint Round"
SPECIAL = (
    "BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 "
    "Dawsn Digamma Erfc Erfinv Expint FresnelCos FresnelSin Lgamma Ndtri Spence"
)
INTEGER_UNARY = "Abs Invert Neg PopulationCount Round Sign Square"
COMPARISONS = "Equal Greater GreaterEqual Less LessEqual NotEqual"
ARITHMETIC = "Add AddV2 Div FloorDiv FloorMod Maximum Minimum Mod Mul Pow SquaredDifference Sub TruncateDiv TruncateMod"
FLOAT_ARITHMETIC = "Atan2 DivNoNan MulNoNan NextAfter RealDiv Xdivy Xlog1py Xlogy"
COMPLEX_ARITHMETIC = "AddV2 Div DivNoNan Equal Mul MulNoNan Pow RealDiv SquaredDifference Sub Xdivy Xlog1py Xlogy"
BROADCASTS = [((), ()), ((2, 1, 3), (4, 1)), ((0, 3), (1,)), ((2,), (3,)), ((2, 3), (2,))]


def unary(rng: np.random.Generator) -> Iterator[Case]:
    for op in f"{ANALYTIC} {REAL}".split():
        yield Case(op, EDGES)
        yield Case(op, sample(rng, (), "float64"))
        yield Case(op, sample(rng, (2, 3), rng.choice(HALVES)))
    for op in f"{ANALYTIC} Angle Conj ComplexAbs Imag Real".split():
        yield Case(op, sample(rng, 5, "complex64"))
    for op in SPECIAL.split():
        start = 2 if op == "BesselY1" else 0  # TensorFlow's pole at zero comes out as NaN.
        yield Case(op, np.append(EDGES[start:-5], EDGES[-1])).within(1e-4)
        yield Case(op, sample(rng, (2, 3), "float64", 0, 2))
    for op, dtype in product(INTEGER_UNARY.split(), ("int8", "int32", "int64")):
        yield Case(op, np.array([-128, -3, 0, 1, 127], dtype))
    for op in ("Erf", "Sigmoid"):
        yield Case(op, sample(rng, ()))
        yield Case(op, sample(rng, (0, 2)))
    yield Case("LogicalNot", sample(rng, 4, "bool"))
    for op in ["InvGrad", "ReciprocalGrad", "RsqrtGrad", "SigmoidGrad", "SqrtGrad", "TanhGrad"]:
        for dtype in ("float16", "float32", "complex128"):
            yield Case(op, sample(rng, (2, 2), dtype), sample(rng, (2, 2), dtype))
        yield Case(op, FEW_EDGES[:, None].repeat(9, 1), FEW_EDGES[None].repeat(9, 0))
        yield Case(op, sample(rng, 2), sample(rng, 3))


def binary(rng: np.random.Generator) -> Iterator[Case]:
    for op in f"{ARITHMETIC} {FLOAT_ARITHMETIC} {COMPARISONS}".split():
        yield Case(op, FEW_EDGES[:, None], FEW_EDGES)
        yield Case(op, sample(rng, (2, 3), "float64"), sample(rng, (), "float64"))
        if op not in ("Mod", "NextAfter", "TruncateMod"):
            half = rng.choice(HALVES)
            yield Case(op, sample(rng, (2, 3), half), sample(rng, 3, half))
    for op in f"{ARITHMETIC} {COMPARISONS}".split():
        yield Case(op, np.array([[-7], [0], [7], [2**31 - 1]], "int32"), np.array([-2, 1, 3], "int32"))
        yield Case(op, np.array([5, -5, 2**40]), np.array([0, 2, 3]))
    for op in ["AddV2", "Div", "FloorDiv", "FloorMod", "Less", "Maximum", "Mul", "Sub", "TruncateDiv"]:
        for dtype in ("uint8", "int16", "uint64"):
            yield Case(op, sample(rng, 4, dtype, -200, 250), sample(rng, 4, dtype, 1, 250))
    for op in COMPLEX_ARITHMETIC.split():
        yield Case(op, np.array([[0], [1 + 2j], [-3j]], "F"), np.array([2 - 1j, 0.5], "F"))
    for op, (x, y) in product(("AddV2", "Div", "Less", "Pow", "SquaredDifference"), BROADCASTS):
        yield Case(op, sample(rng, x, "int32"), sample(rng, y, "int32", 1))
    for op, dtype in product(["BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"], ("int8", "uint32")):
        yield Case(op, sample(rng, (3, 1), dtype, -100, 100), np.array([-1, 0, 3, 7, 8, 40]).astype(dtype))
    for op in ("LogicalAnd", "LogicalOr"):
        yield Case(op, [[True], [False]], [True, False])
    for op in ("Add", "Equal", "NotEqual"):
        yield Case(op, sample(rng, (4, 1), "string"), sample(rng, 3, "string"))
        yield Case(op, b"a\0", b"a")
    for op, (x, y) in product(("Equal", "NotEqual"), BROADCASTS):
        yield Case(op, sample(rng, x, "bool"), sample(rng, y, "bool"), incompatible_shape_error=False)
    for exponent in (2.0, 3.0, 1.5, -0.5, 0.0):
        yield Case("Pow", EDGES, exponent)
    yield Case("Complex", FEW_EDGES[:, None], FEW_EDGES)
    yield Case("Complex", np.float64(1), np.float64(2), Tout="complex128")
    yield Case("ApproximateEqual", [1.0, 1.0, 1.0, np.nan], [1.25, 1.5, 2.0, np.nan], tolerance=0.5)
    yield Case("ApproximateEqual", [1.0, 1.0], [1.0])


def special(rng: np.random.Generator) -> Iterator[Case]:
    points = np.array([-1, 0, 0.5, 1, 2, 3, 7.5, np.nan], "f")
    for op in ("Igamma", "Igammac", "IgammaGradA", "Polygamma", "RandomGammaGrad", "Zeta"):
        yield Case(op, points[:, None], points).within(1e-4)
        yield Case(op, np.array([[1.0], [2], [30]]), sample(rng, 4, "float64", 1, 40)).within(1e-8)
    yield Case("Betainc", *np.meshgrid(points[:4], points[:4], points[:5]))
    for shapes in [((), (), ()), ((), (2, 2), ()), ((2,), (2,), (2,)), ((2,), (1,), (2,))]:
        yield Case("Betainc", *(sample(rng, shape, "float64", 0, 1) for shape in shapes))


def choices(rng: np.random.Generator) -> Iterator[Case]:
    layouts = [((), (), ()), ((), (2,), (2,)), ((2,), (2, 3), (2, 3)), ((3,), (2, 3), (2, 3)), ((2, 3), (2, 3), (2, 3))]
    layouts += [((2, 1), (3,), ()), ((2,), (), ()), ((0,), (0, 2), (0, 2)), ((1,), (2,), (2,)), ((), (2,), (3,))]
    for op, (condition, x, y), dtype in product(("Select", "SelectV2"), layouts, ("float32", "string")):
        yield Case(op, sample(rng, condition, "bool"), sample(rng, x, dtype), sample(rng, y, dtype))
    for low, high in [((), ()), ((2, 3), ()), ((), (2, 3)), ((2, 3), (2, 3)), ((3,), ())]:
        for dtype in ("bfloat16", "int32"):
            yield Case("ClipByValue", *(sample(rng, shape, dtype) for shape in ((2, 3), low, high)))
    yield Case("ClipByValue", EDGES, -1.0, 1.0)
    yield Case("ClipByValue", EDGES, 1.0, -1.0)
    for boundaries in ([], [-1, 0.1, 0.1, 2], [2, 1]):
        for values in (FEW_EDGES, np.array([[0.1, 2]]), sample(rng, 5, "int64")):
            yield Case("Bucketize", values, boundaries=boundaries)
    for count, dtype in product((1, 2, 9), ("float16", "int8", "complex64")):
        yield Case("AddN", [sample(rng, (2, 2), dtype) for _ in range(count)])
    yield Case("AddN", [1.0, 2.0, 3.0])
    yield Case("AddN", [[1.0], [2.0, 3.0]])
    yield Case("AccumulateNV2", [[1.0, 2.0], [3.0, 4.0]], shape=[2])


def casts(rng: np.random.Generator) -> Iterator[Case]:
    types = ("bool", "uint8", "int32", "int64", "float16", "bfloat16", "float32", "float64", "complex64")
    for source, target in product(types, types):
        yield Case("Cast", sample(rng, 4, source, 0 if target == "uint8" else -100, 100), DstT=target)
    for target in ("bool", "float16", "bfloat16", "int32", "int64"):
        yield Case("Cast", EDGES, DstT=target)
    for source, target in product(("float32", "float64", "complex128"), ("float16", "bfloat16", "float32")):
        yield Case("Cast", np.array([1.99999999, -1.99999999, np.nan], source), DstT=target, Truncate=True).within(
            1e-12
        )
    yield Case("Cast", np.array([1j, 0, 1], "F"), DstT="bool")
    yield Case("Cast", [-1, 256, 300], DstT="uint8")
    yield Case("Cast", [-1.0, 256.0, 300.5], DstT="uint8")


def ranges() -> Iterator[Case]:
    for bounds in [(0, 5, 1), (3, 18, 4), (5, -2, -3), (2, 2, 1), (0, 5, 0), (5, 0, 1), (0, 5, -1)]:
        for dtype in ("int32", "int64", "float32"):
            yield Case("Range", *np.array(bounds, dtype))
    for bounds, dtype in product([(0, 1, 0.1), (0.3, 0.9, 0.2), (1, -1.1, -0.3), (0, np.inf, 1)], "fd"):
        yield Case("Range", *np.array(bounds, dtype)).within(1e-12)
    yield Case("Range", -(2**31), 2**31 - 1, 2**30)
    yield Case("Range", [0, 1], 5, 1)
    for num, dtype in product((0, 1, 2, 7), "fd"):
        yield Case("LinSpace", *np.array([0.1, -2.3], dtype), num)


def products(rng: np.random.Generator) -> Iterator[Case]:
    for first, second in product((False, True), repeat=2):
        for dtype in ("float32", "bfloat16", "int32", "complex64"):
            x, y = sample(rng, (2, 2, 3), dtype), sample(rng, (2, 3, 4), dtype)
            x, y = x.mT if first else x, y.mT if second else y
            yield Case("MatMul", x[0], y[0], transpose_a=first, transpose_b=second)
            yield Case("BatchMatMulV2", x, y, adj_x=first, adj_y=second)
        yield Case(
            "SparseMatMul", sample(rng, (3, 3), "bfloat16"), sample(rng, (3, 3)), transpose_a=first, transpose_b=second
        )
    layouts = [((2, 0), (0, 3)), ((0, 2), (2, 3)), ((2, 3), (2, 3)), ((3,), (3, 2)), ((2, 2, 3), (3, 1))]
    layouts += [((2, 1, 2, 3), (3, 3, 2)), ((2, 3), (1, 1, 3, 2)), ((2, 1, 3), (2, 3, 1)), ((2, 1, 3), (3, 3, 1))]
    for op, (x, y) in product(("MatMul", "BatchMatMul", "BatchMatMulV2"), layouts):
        yield Case(op, sample(rng, x), sample(rng, y))
    yield Case(
        "BatchMatMulV3", sample(rng, (2, 2, 3), "int8", -99, 99), sample(rng, (3, 2), "int8", -99, 99), Tout="int32"
    )
    for shape, dtype in product([(3,), (2, 3), (0, 3), (2,)], ("float32", "int32")):
        yield Case("Cross", sample(rng, shape, dtype), sample(rng, shape, dtype))


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for group in (unary, binary, special, choices, casts, products):
        yield from group(rng)
    yield from ranges()
