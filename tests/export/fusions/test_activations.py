import pytest

from tests.export.fusions.formulas import normal, ops_of


def erf_gelu(half=0.5, root=2**0.5, one=1.0, inner="x"):
    return "Mul", ("Mul", half, "x"), ("AddV2", one, ("Erf", ("RealDiv", inner, root)))


def tanh_gelu(cube=("Pow", "x", 3.0), factor=0.044715):
    curve = "Tanh", ("Mul", 0.7978845608, ("AddV2", "x", ("Mul", factor, cube)))
    return "Mul", "x", ("Mul", 0.5, ("AddV2", curve, 1.0))


GELUS = [
    erf_gelu(),
    ("Mul", ("Mul", 0.5, "x"), ("Erfc", ("Mul", ("Neg", "x"), 0.5**0.5))),
    tanh_gelu(),
    tanh_gelu(("Mul", ("Square", "x"), "x")),
]


@pytest.mark.parametrize("formula", GELUS)
def test_each_form_of_gelu_is_one_op_or_plain_ones_in_an_older_opset(formula):
    assert ops_of(formula) == {"Gelu": 1}
    older = ops_of(formula, opset=17)
    assert older["Erf"] + older["Tanh"] == 1
    assert "Where" not in older


@pytest.mark.parametrize(
    "formula",
    [
        erf_gelu(half=0.51),
        erf_gelu(root=1.414),
        erf_gelu(one=0.9),
        erf_gelu(inner=("Abs", "x")),
        erf_gelu(half=[0.5, 0.5, 0.6]),
        erf_gelu(half=[[[[0.5]]]]),
        ("Mul", ("Mul", 0.5, "x"), ("Erfc", ("Mul", "x", 0.5**0.5))),
        tanh_gelu(factor=0.0447),
        tanh_gelu(("Pow", "x", 2.0)),
    ],
)
def test_what_is_nearly_gelu_is_not_fused(formula):
    assert "Gelu" not in ops_of(formula)


SHIFTED = "Relu6", ("AddV2", "x", 3.0)


@pytest.mark.parametrize(
    ("formula", "ops"),
    [
        (("RealDiv", SHIFTED, 6.0), {"HardSigmoid": 1}),
        (("Mul", ("Mul", "x", SHIFTED), 1 / 6), {"HardSigmoid": 1, "Mul": 1}),
        (("Maximum", ("Minimum", ("AddV2", ("Mul", "x", 0.2), 0.5), 1.0), 0.0), {"HardSigmoid": 1}),
        (("RealDiv", ("Relu6", "x"), 6.0), {"Clip": 1, "Div": 1}),
        (("RealDiv", SHIFTED, 5.0), {"Add": 1, "Clip": 1, "Div": 1}),
        (("Maximum", ("Minimum", ("Mul", "x", [0.2, 0.3, 0.4]), 1.0), 0.0), {"Mul": 1, "Min": 1, "Max": 1}),
    ],
)
def test_hard_sigmoids(formula, ops):
    assert ops_of(formula) == ops


@pytest.mark.parametrize(("shape", "count"), [((3,), 1), ((3, 1), 1), ((4, 1, 1, 3), 0)])
def test_prelu_needs_a_slope_that_does_not_enlarge_the_result(shape, count):
    formula = "AddV2", ("Relu", "x"), ("Mul", normal(*shape), ("Relu", ("Neg", "x")))
    assert ops_of(formula)["PRelu"] == count


@pytest.mark.parametrize(("slope", "products"), [(1.0, 1), (1.000001, 2), ([[[[1.0]]]], 2)])
def test_a_swish_does_not_multiply_by_one(slope, products):
    assert ops_of(("Mul", "x", ("Sigmoid", ("Mul", slope, "x")))) == {"Sigmoid": 1, "Mul": products}
