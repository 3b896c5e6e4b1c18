import pytest

from graphtool import optimize
from graphtool.graph.effects import has_effect, is_pure, must_run
from graphtool.model.inlining import inline_calls
from tests.builders import add, constant, placeholder
from tests.rewriting import starting
from tests.validate.models import X, call, function, joined

POOLING = {"pooling_ratio": [1.0, 1.5, 1.5, 1.0]}


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "kind"),
    [
        ("Neg", ["x"], {}, "pure"),
        ("Assign", ["ref", "x"], {}, "effect"),
        ("AssignAdd", ["ref", "x"], {}, "effect"),
        ("ScatterMul", ["ref", "sizes", "x"], {"Tindices": "int32"}, "effect"),
        ("AssignVariableOp", ["handle", "x"], {"dtype": "float32"}, "effect, must run"),
        ("DebugIdentity", ["x"], {"debug_urls": ["file://dump"]}, "effect"),
        ("CheckNumerics", ["x"], {"message": ""}, "effect, must run"),
        ("ReadVariableOp", ["handle"], {"dtype": "float32"}, "must run"),
        ("IsVariableInitialized", ["ref"], {"dtype": "float32"}, ""),
        ("RefIdentity", ["ref"], {}, ""),
        ("GuaranteeConst", ["x"], {}, ""),
        ("TruncatedNormal", ["sizes"], {"dtype": "float32"}, ""),
        ("FractionalMaxPool", ["x"], POOLING, ""),
    ],
)
def test_what_running_a_node_does(op, inputs, attrs, kind):
    graph = starting()
    add(graph, "ref", "VariableV2", dtype="float32", shape=(2,))
    add(graph, "handle", "VarHandleOp", dtype="float32", shape=(2,))
    constant(graph, "sizes", [0, 1])
    node = add(graph, "node", op, *inputs, **attrs)
    answers = {"pure": is_pure(node.signature), "effect": has_effect(node), "must run": must_run(node)}
    assert ", ".join(word for word, holds in answers.items() if holds) == kind


def test_two_random_poolings_are_not_merged():
    graph = starting()
    placeholder(graph, "images", (1, 9, 9, 1))
    for name in "ab":
        add(graph, name, "FractionalMaxPool", "images", **POOLING)
    add(graph, "y", "Sub", "a", "b")
    assert [tensor.name for tensor in optimize(graph, "y")["y"].inputs] == ["a:0", "b:0"]


@pytest.mark.parametrize("op", ["RandomUniform", "TruncatedNormal"])
def test_an_inlined_call_does_not_wait_for_a_draw_that_nothing_reads(op):
    body = f"""
        node_def {{ name: 'size' op: 'Shape' input: 'a' attr {{ key: 'T' value {{ type: DT_FLOAT }} }} }}
        node_def {{ name: 'draw' op: '{op}' input: 'size:output:0'
            attr {{ key: 'T' value {{ type: DT_INT32 }} }} attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }} }}"""
    graph = joined(X, call("y", "f"), function("f", body))
    inline_calls(graph)
    assert not graph.library and op not in {node.op for node in graph}
