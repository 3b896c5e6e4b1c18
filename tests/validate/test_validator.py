import numpy as np
import pytest

from graphtool import UsageError, proto
from graphtool.graph.graph import Graph
from graphtool.opdefs.registry import release_ops
from graphtool.validate import validate
from tests.builders import add, constant, counting_loop, parse_graph, placeholder
from tests.validate.models import FLOAT, X, codes, dense, signature, with_meta


def const(tensor, dtype="DT_FLOAT"):
    return f"""node {{ name: 'c' op: 'Const' attr {{ key: 'dtype' value {{ type: {dtype} }} }}
        attr {{ key: 'value' value {{ tensor {{ dtype: DT_FLOAT {tensor} }} }} }} }}"""


def test_a_sound_graph_has_no_findings():
    assert validate(dense(), run=True) == []


def test_every_cause_is_reported_once_with_a_hint():
    graph = dense(weights=[[1.0]])
    add(graph, "after", "Relu", "y")
    add(graph, "custom", "Acme", "x")
    add(graph, "again", "Acme", "custom")
    add(graph, "reader", "Relu", "again", T="float32")
    add(graph, "cast", "Relu", "x", T="int32")
    findings = validate(graph)
    assert {(finding.code, finding.location.node) for finding in findings} == {
        ("shape-mismatch", "product"),
        ("unknown-op", "custom"),
        ("type-mismatch", "cast"),
    }
    assert len(findings) == 3
    assert all(finding.hint for finding in findings)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (const("tensor_shape { dim { size: 3 } } float_val: 1"), []),
        (const("tensor_shape { dim { size: 3 } } tensor_content: 'abcd'"), ["bad-constant"]),
        (const("tensor_shape { dim { size: -1 } }"), ["bad-constant"]),
        (const("float_val: 1", dtype="DT_INT32"), ["bad-constant"]),
        (const("tensor_shape { dim { size: 1000000000000 } } float_val: 1"), ["tensor-too-large?"]),
        (
            X + f"node {{ name: 'y' op: 'Relu' input: 'x' {FLOAT} attr {{ key: 'new' value {{ i: 1 }} }} }}",
            ["unknown-attr?"],
        ),
        (X + f"node {{ name: 'y' op: 'Relu' input: 'x' {FLOAT} attr {{ key: '_own' value {{ i: 1 }} }} }}", []),
    ],
)
def test_constants_and_attrs(text, expected):
    assert codes(parse_graph(text)) == expected


def test_an_input_from_outside_a_loop_is_one_error():
    graph = Graph()
    for name in ("start", "limit", "step"):
        constant(graph, name, 1)
    counting_loop(graph, "loop", "start", "limit", "step")
    assert codes(graph) == []
    graph.update_node(graph["loop/add"], inputs=[graph.output("loop/switch:1"), graph.output("step")])
    assert codes(graph) == ["frame-mismatch"]


@pytest.mark.parametrize(
    ("device", "expected"),
    [
        ("/cpu:0", []),
        ("/job:localhost/replica:0/task:0/device:CPU:0", []),
        ("/gpu:0", ["pinned-device?"]),
        ("/job:ps/cpu:0", ["pinned-device?"]),
        ("nonsense", ["bad-device"]),
        ("/task:x", ["bad-device"]),
        ("/job:ps/gpu", ["bad-device?"]),
    ],
)
def test_one_warning_for_all_pins_to_a_device(device, expected):
    graph = dense()
    for node in list(graph):
        graph.update_node(node, device=device)
    assert codes(graph) == expected


@pytest.mark.parametrize(
    ("meta", "expected"),
    [
        (signature(), []),
        (signature(outputs="gone:0"), ["bad-signature"]),
        (signature(outputs="y:1"), ["bad-signature"]),
        (signature(inputs="gone:0"), ["bad-signature"]),
        (signature(inputs=""), ["unfed-placeholder?"]),
        (signature(inputs="product:0"), []),
        (signature(stated="dtype: DT_INT32"), ["signature-mismatch?"] * 2),
        (signature(stated="tensor_shape { dim { size: 7 } dim { size: 2 } }"), []),
        (signature(stated="tensor_shape { dim { size: 7 } }"), ["signature-mismatch?"] * 2),
        ("collection_def { key: 'legacy_init_op' value { node_list { value: 'gone' } } }", ["bad-signature"]),
        ("collection_def { key: 'mine' value { node_list { value: 'gone' } } }", ["stale-mention?"]),
    ],
)
def test_what_a_meta_graph_says(meta, expected):
    assert codes(with_meta(dense(), meta)) == expected


def test_an_older_release_names_all_that_it_lacks():
    graph = dense()
    add(graph, "gradless", "MatMul", "y", "w", grad_a=False)
    add(graph, "new", "Xlog1py", "y", "y")
    assert codes(graph, consumer_ops=release_ops("tf2.18")) == []
    assert codes(graph, consumer_ops=release_ops("tf2.4")) == ["consumer-lacks-attr"]
    assert codes(graph, consumer_ops=release_ops("1.15.5")) == ["consumer-lacks-attr", "consumer-lacks-op"]


def test_the_consumer_has_the_last_word_on_ops():
    graph = Graph()
    add(graph, "own", "Acme")
    assert codes(graph, consumer_ops=proto.OpList(op=[{"name": "Acme"}])) == []
    assert codes(graph, consumer_ops=proto.OpList()) == ["unknown-op"]

    graph = dense()
    add(graph, "bits", "CompareAndBitpack", "x", constant(graph, "threshold", 0.0).name)
    assert codes(graph) == ["removed-op"]
    assert codes(graph, consumer_ops=release_ops("tf1.15")) == []


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"ignore": ["unknown-op"]}, []),
        ({"allow_ops": ["Ac*"]}, []),
        ({"allow_ops": "Acme", "deny_ops": ["Relu"]}, ["denied-op"]),
        ({"allow_ops": ["Acme", "Placeholder", "Const", "Relu"], "deny_ops": ["*"]}, ["denied-op"]),
        ({"allow_ops": ["*"], "deny_ops": ["Relu"]}, ["denied-op"]),
    ],
)
def test_policy(options, expected):
    graph = dense()
    add(graph, "own", "Acme")
    assert codes(graph, **options) == expected


def test_a_misspelt_code_is_refused():
    with pytest.raises(UsageError, match="did you mean 'pinned-device'"):
        validate(dense(), ignore=["pined-device"])


def test_running_finds_what_shapes_cannot():
    graph = dense()
    add(graph, "picked", "Gather", "y", constant(graph, "row", [5]).name, Tparams="float32", Tindices="int32")
    assert codes(graph) == []
    assert codes(graph, run=True) == ["op-failed"]
    assert codes(dense(weights=np.full((2, 2), np.nan, "float32")), run=True) == ["nan-result?"]


def test_a_run_that_proves_nothing_is_a_warning():
    assert codes(dense(shape=None), run=True) == []  # The weights tell its shape.

    graph = Graph()
    add(graph, "y", "ParseTensor", placeholder(graph, "x", (), "string").name, out_type="float32")
    assert codes(graph, run=True) == ["not-run?"]

    graph = Graph()
    add(graph, "text", "ReadFile", constant(graph, "path", "secret.txt").name)
    assert codes(graph, run=True) == ["file-op?", "not-run?"]

    graph = Graph()
    add(graph, "v", "VariableV2", dtype="float32", shape=())
    add(graph, "y", "Add", placeholder(graph, "x", ()).name, "v")
    assert codes(graph, run=True) == ["not-run?"]


def test_an_endless_loop_is_stopped(monkeypatch):
    monkeypatch.setattr("graphtool.validate.trial.TRIAL_SECONDS", 0.05)
    graph = Graph()
    for name, value in (("start", 0), ("limit", 1), ("step", 0)):
        constant(graph, name, value)
    counting_loop(graph, "loop", "start", "limit", "step")
    assert codes(graph, run=True) == ["timeout"]
