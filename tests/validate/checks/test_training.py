import pytest

from graphtool.graph.graph import Graph
from tests.builders import add, constant, placeholder
from tests.validate.models import codes, signature, with_meta

ON, OFF = ["training-mode?"], []


def scalar(graph, name, value, kind):
    """Add a value that is a constant, a placeholder's default, or left to the caller."""
    fixed = constant(graph, name if kind == "constant" else f"{name}/default", value)
    dtype = fixed.attrs["dtype"]
    if kind == "default":
        add(graph, name, "PlaceholderWithDefault", fixed.name, dtype=dtype, shape=())
    elif kind == "fed":
        placeholder(graph, name, (), dtype)


def images():
    graph = Graph()
    placeholder(graph, "x", (None, 4, 4, 1))
    constant(graph, "one", [1.0])
    return graph


def batch_norm(graph, source, **attrs):
    return add(graph, "norm", "FusedBatchNorm", source, "one", "one", "one", "one", **attrs)


@pytest.mark.parametrize(("attrs", "expected"), [({}, ON), ({"is_training": True}, ON), ({"is_training": False}, OFF)])
def test_batch_norm(attrs, expected):
    graph = images()
    batch_norm(graph, "x", **attrs)
    assert codes(graph) == expected


def test_what_no_signature_needs_does_not_count():
    graph = images()
    batch_norm(graph, "x")
    add(graph, "y", "Relu", "x")
    assert codes(with_meta(graph, signature())) == OFF


@pytest.mark.parametrize(
    ("flag", "kind", "expected"),
    [(True, "constant", ON), (True, "default", ON), (False, "default", OFF), (True, "fed", OFF)],
)
def test_batch_norm_behind_a_flag(flag, kind, expected):
    graph = images()
    scalar(graph, "training", flag, kind)
    add(graph, "switch", "Switch", "x", "training")
    batch_norm(graph, "switch:1")
    add(graph, "y", "Merge", "switch:0", "norm", N=2)
    assert codes(graph) == expected


@pytest.mark.parametrize("style", ["floor", "compare"])
@pytest.mark.parametrize(
    ("rate", "kind", "expected"),
    [(0.5, "constant", ON), (0.5, "default", ON), (0.0, "default", OFF), (0.5, "fed", OFF)],
)
def test_dropout(style, rate, kind, expected):
    graph = images()
    add(graph, "noise", "RandomUniform", add(graph, "shape", "Shape", "x").name, dtype="float32")
    scalar(graph, "amount", 1 - rate if style == "floor" else rate, kind)
    if style == "floor":
        add(graph, "mask", "Floor", add(graph, "sum", "Add", "amount", "noise").name)
    else:
        add(
            graph,
            "mask",
            "Cast",
            add(graph, "kept", "GreaterEqual", "noise", "amount").name,
            SrcT="bool",
            DstT="float32",
        )
    add(graph, "y", "Mul", "x", "mask")
    assert codes(graph) == expected
