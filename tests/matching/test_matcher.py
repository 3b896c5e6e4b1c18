import numpy as np
import pytest

from graphtool import Graph, GraphError, UsageError
from graphtool.matching import Matcher, capture, constant, one_of, op, pattern
from graphtool.matching.patterns import behind
from tests import builders
from tests.builders import add, placeholder


@pytest.fixture
def graph():
    graph = Graph()
    placeholder(graph, "x")
    builders.constant(graph, "w", [[0.1, 0.1]])
    add(graph, "read", "Identity", "w")
    add(graph, "product", "MatMul", "x", "read", transpose_b=True)
    add(graph, "relu", "Relu", "product")
    add(graph, "scaled", "Mul", "w", "relu")
    add(graph, "less", "Sub", "scaled", "x")
    add(graph, "square", "Mul", "less", "less")
    add(graph, "top", "Unique", "square")
    add(graph, "cast", "Cast", "top:1", SrcT="int32", DstT="float32")
    add(graph, "sum", "AddN", "x", "relu", "cast", N=3)
    return graph


def roots(graph, wanted, **guards):
    matcher = Matcher(graph, **guards)
    return " ".join(node.name for node in graph if matcher.match(wanted, node))


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        ("Relu(MatMul(*, Const))", "relu"),
        ("Relu(MatMul(Const, *))", ""),
        ("Const", "w"),
        ("Mul(Relu, Const)", "scaled"),
        ("Sub(Placeholder, Mul)", ""),
        ("Mul(*, 0.1)", "scaled"),
        ("Mul(*, 0.2)", ""),
        ("Mul|Sub(Mul|Sub, *)", "less square"),
        ("Relu(*) | Sub(*, *) | Const", "w relu less"),
        ("(Relu)|Sub(*, Const)", "relu"),
        ("Mul(a=*, a=*)", "square"),
        ("Sub(Mul(*, Relu(MatMul(a=*, *))), a=*)", "less"),
        ("AddN(*, Relu, ...)", "sum"),
        ("AddN(*, Relu)", ""),
        ("Mul(Const, Neg?(Relu?(MatMul)))", "scaled"),
        ("Cast(Unique:1)", "cast"),
        ("Cast(Unique:0)", ""),
        ("MatMul[transpose_a=false, transpose_b=true, T=float32]", "product"),
        ("MatMul[T='float64']", ""),
        (op({"Relu", "Tanh"}, op("MatMul", "*", constant(0.1))), "relu"),
        (op("Mul", one_of("Tanh", 0.1), ...), "scaled"),
        (op("Mul", where=lambda node: node.name != "scaled"), "square"),
        (op("Mul", op("Relu", exclusive=True), "*"), ""),
        (op("Relu", op("MatMul", exclusive=True)), "relu"),
    ],
    ids=lambda value: value if isinstance(value, str) else "built",
)
def test_what_matches(graph, wanted, found):
    assert roots(graph, wanted) == found


def test_captures_and_waits(graph):
    graph.update_node(graph["product"], control_inputs=[graph["w"]])
    match = Matcher(graph).match(op("Mul", capture("c", "Const"), "Relu(MatMul(x=*, *))"), graph["scaled"])
    assert {name: tensor.name for name, tensor in match.captures.items()} == {"c": "w:0", "x": "x:0"}
    assert (match.inner, match.waits) == ((graph["relu"], graph["product"]), [graph["w"]])
    assert len(list(Matcher(graph).matches("Mul(a=*, *)", graph["scaled"]))) == 2


def test_strings_do_not_commute(graph):
    builders.constant(graph, "suffix", np.array(b"!", object))
    add(graph, "joined", "Add", placeholder(graph, "text", dtype="string").name, "suffix")
    assert (roots(graph, "Add(*, Const)"), roots(graph, "Add(Const, *)")) == ("joined", "")


@pytest.mark.parametrize("name", ["relu", "product", "read", "w"])
def test_a_fed_node_is_only_a_tensor(graph, name):
    assert roots(graph, "Relu(MatMul(Placeholder, Const))", fed={graph["x"]}) == "relu"
    assert roots(graph, "Relu(MatMul(*, Const))", fed={graph[name]}, read_only=True, through={"Identity"}) == ""


def test_an_inner_node_must_not_be_kept_or_awaited(graph):
    shared, kept = op("Relu", op("MatMul", "*", "*", shared=True)), {graph["product"]}
    assert roots(graph, "Relu(MatMul(*, *))", kept={graph["relu"], graph["x"]}) == "relu"
    assert roots(graph, "Relu(MatMul(*, *))", kept=kept) == ""
    add(graph, "after", "NoOp", "^product")
    assert roots(graph, "Relu(MatMul(*, *))") == ""
    assert roots(graph, shared, kept=kept) == roots(graph, "Relu(MatMul(*, *))", kept=kept, read_only=True) == "relu"


def test_matching_is_bounded():
    graph, wanted = Graph(), "Tanh"
    last = [placeholder(graph, name).name for name in "ab"]
    for level in range(40):
        last = [add(graph, f"{name}{level}", "Mul", *last).name for name in "ab"]
        wanted = f"Mul({wanted}, *)"
    with pytest.raises(GraphError, match="too many ways"):
        Matcher(graph).match(wanted, graph["a39"])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        ("", "ends where an op"),
        ("Relu(MatMul(*, Const)", "ends where ',' or '\\)'"),
        ("Relu(*))", "expected the end at character 8"),
        ("MatMul(* Const)", "character 10"),
        ("MatMul(*)", "MatMul has 2 inputs"),
        ("Const|Relu(*)", "write \\(A\\)"),
        ("AddN(..., *)", "expected '\\)'"),
        ("Relu:x", "number of an output"),
        ("Relu?", "needs an operand"),
        ("Conv2D[pading=SAME]", "did you mean 'padding'"),
        ("Relu:1", "1 output, so none has the number 1"),
        ("Relu[T=flaot32]", "(?s)is a dtype.*did you mean 'float32'"),
        ("MatMul[transpose_a=maybe]", "of kind bool"),
        ("Conv2D[strides=2]", r"of kind list\(int\)"),
        ("(" * 1000, "nests"),
        ("a=" * 1000, "nests"),
        ("Foo[a=" + "[" * 1000, "nests"),
        ("AddN(" + "*," * 300 + "*)", "more than 200 parts"),
        ("*" * 5000, "longer than"),
        (lambda: op("Relu(*)"), "not an op's name"),
        (lambda: op("Relu", None), "no pattern"),
        (lambda: op("AddN", ..., "*"), "last operand"),
        (lambda: constant("1"), "must be a number"),
        (one_of, "at least one"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_pattern_is_named(make, message):
    with pytest.raises(UsageError, match=message) as raised:
        make() if callable(make) else pattern(make)
    assert raised.value.code == "bad-pattern"


@pytest.mark.parametrize(
    ("guards", "source"),
    [({}, "x"), ({"fed": ["b"]}, "b"), ({"kept": ["b"]}, "b"), ({"kept": ["c"]}, "x"), ({"awaited": ["b"]}, "b"),
     ({"kept": ["b"], "read_only": True}, "x"), ({"fed": ["b"], "read_only": True}, "b")],
    ids=str,
)  # fmt: skip
def test_a_run_of_ops_ends_at_a_guarded_node(graph, guards, source):
    add(graph, "a", "IdentityN", "w", "x", T=["float32"] * 2)
    add(graph, "b", "Identity", "a:1")
    add(graph, "c", "Identity", "b")
    add(graph, "later", "NoOp", *(f"^{name}" for name in guards.get("awaited", ())))
    fed, kept = ([graph[name] for name in guards.get(kind, ())] for kind in ("fed", "kept"))
    matcher = Matcher(graph, fed=fed, kept=kept, read_only="read_only" in guards)
    match = matcher.match(behind({"Identity", "IdentityN"}, capture("source")), graph["c"])
    assert match.captures["source"] == graph.output(source)
    assert [node.name for node in match.inner] == (["b", "a"] if source == "x" else [])


@pytest.mark.parametrize(("dtype", "fits"), [("float32", True), ("float", True), ("DT_FLOAT", True), ("double", False)])
def test_a_dtype_may_be_spelt_in_any_usual_way(dtype, fits):
    graph = Graph()
    node = graph.add_node("x", "Placeholder", attrs={"dtype": "float32"})
    assert (Matcher(graph).match(f"Placeholder[dtype={dtype}]", node) is not None) == fits
