import pytest

from graphtool import GraphError, Session, UsageError, load, optimize, save
from graphtool.rewrite.optimize import optimize_with_report
from graphtool.tensors import dtypes
from graphtool.validate.validator import validate
from tests.builders import add, constant, counting_loop, placeholder
from tests.rewriting import assert_same, define, inputs_of, ops, run, starting
from tests.stored_models import METAS, assert_answers, load_model

FLOAT = {"Tin": [dtypes.float32], "Tout": [dtypes.float32]}


@pytest.mark.parametrize("name", [*METAS, "flow", "lookup"])
def test_models_keep_their_variables_tables_and_results(name, tmp_path):
    path = tmp_path / ("out.meta" if name in METAS else "out")
    model = load_model(name)
    save(optimize(model, ["y"] if name in METAS else []), path)
    small = load(path)
    assert_answers(name, small, Session(small).run)
    assert [finding for finding in validate(small) if finding.severity == "error"] == []
    assert small.meta.HasField("object_graph_def") == (name not in METAS)
    assert set(small.meta.object_graph_def.concrete_functions) <= set(small.library)


def test_the_original_is_left_alone():
    model = load_model("functional")
    before = model.as_graph_def().SerializeToString(deterministic=True)
    optimize(model, "y")
    assert model.as_graph_def().SerializeToString(deterministic=True) == before


def test_only_the_named_pass_runs():
    graph = starting()
    add(graph, "spare", "Neg", "x")
    add(graph, "read", "Identity", "x")
    add(graph, "y", "Sin", "read")
    assert list(optimize(graph, "y", passes=["drop-identities"]).names) == ["x", "spare", "y"]
    assert list(optimize(graph, "y", passes=["prune"]).names) == ["x", "read", "y"]


def test_a_declared_input_can_still_be_fed():
    graph = starting()
    constant(graph, "scale", 2.0)
    add(graph, "square", "Square", "scale")
    add(graph, "y", "Mul", "x", "square")
    assert run(optimize(graph, "y", inputs="scale"), x=[1, 2], scale=3).tolist() == [9, 18]


def test_tables_keep_what_fills_them():
    graph = starting(dtype="int64")
    add(graph, "table", "HashTableV2", key_dtype="int64", value_dtype="int64")
    add(graph, "keys", "Cast", constant(graph, "small", [1, 2]).name, SrcT="int32", DstT="int64")
    add(graph, "fill", "InitializeTableV2", "table", "keys", "keys", Tkey="int64", Tval="int64")
    add(graph, "init_all_tables", "NoOp", "^fill")
    add(graph, "none", "Cast", constant(graph, "minus", -1).name, SrcT="int32", DstT="int64")
    add(graph, "y", "LookupTableFindV2", "table", "x", "none", Tin="int64", Tout="int64")
    session = Session(optimize(graph, "y"))
    session.run("init_all_tables")
    assert session.run("y:0", {"x": [2, 5]}).tolist() == [2, -1]


def test_wrong_names_get_the_nearest():
    graph = starting()
    add(graph, "logits", "Neg", "x")
    with pytest.raises(GraphError, match="did you mean 'logits'"):
        optimize(graph, "logit")
    with pytest.raises(UsageError, match="did you mean 'fold-constants'"):
        optimize(graph, "logits", passes=["fold_constant"])
    with pytest.raises(UsageError, match="name the outputs"):
        optimize(graph)


def test_an_endless_loop_is_not_run():
    graph = starting()
    for name, value in (("start", 0), ("limit", 1), ("step", 0)):
        constant(graph, name, value)
    counting_loop(graph, "loop", "start", "limit", "step")
    state = {"i": dtypes.int32}
    define(graph, "always", state, lambda body: [constant(body, "yes", True)])
    define(graph, "same", state, lambda body: [add(body, "next", "Identity", "i")])
    add(graph, "y", "StatelessWhile", "loop/exit", T=[dtypes.int32], cond="always", body="same")
    add(graph, "z", "StatelessWhile", "start", T=[dtypes.int32], cond="always", body="same")
    small = optimize(graph, ["y", "z"])
    assert (ops(small)["StatelessWhile"], ops(small)["NextIteration"]) == (2, 1)


def test_recursion_is_not_unrolled():
    graph, value = starting(), {"n": dtypes.float32}

    def count(body):
        add(body, "more", "Greater", "n", constant(body, "zero", 0.0).name)
        return [add(body, "pick", "If", "more", "n", Tcond="bool", then_branch="twice", else_branch="stop", **FLOAT)]

    def twice(body):
        add(body, "less", "Sub", "n", constant(body, "one", 1.0).name)
        calls = [add(body, name, "PartitionedCall", "less", f="count", **FLOAT).name for name in "ab"]
        return [add(body, "sum", "AddV2", *calls)]

    define(graph, "stop", value, lambda body: [constant(body, "one", 1.0)])
    define(graph, "twice", value, twice)
    define(graph, "count", value, count)
    add(graph, "y", "PartitionedCall", constant(graph, "depth", 3.0).name, f="count", **FLOAT)
    small = optimize(graph, "y")
    assert len(small) == 2
    assert run(small) == 8


def test_calls_stay_if_inlining_would_explode():
    graph, value = starting(), {"n": dtypes.float32}
    define(graph, "f0", value, lambda body: [add(body, "out", "Neg", "n")])
    for level in range(40):

        def twice(body, inner=f"f{level}"):
            add(body, "a", "PartitionedCall", "n", f=inner, **FLOAT)
            return [add(body, "b", "PartitionedCall", "a", f=inner, **FLOAT)]

        define(graph, f"f{level + 1}", value, twice)
    add(graph, "y", "PartitionedCall", "x", f="f40", **FLOAT)
    outcome = optimize_with_report(graph, "y")
    assert [warning.code for warning in outcome.warnings] == ["too-large"]
    assert outcome.graph["y"].op == "PartitionedCall"


def test_passes_reach_into_loop_bodies():
    graph, state = starting(()), {"v": dtypes.float32}

    def step(body):
        add(body, "four", "Square", constant(body, "two", 2.0).name)
        return [add(body, "out", "Identity", add(body, "sum", "AddV2", "v", "four").name)]

    define(graph, "small", state, lambda body: [add(body, "less", "Less", "v", constant(body, "ten", 10.0).name)])
    define(graph, "step", state, step)
    add(graph, "y", "While", "x", T=[dtypes.float32], cond="small", body="step")
    small = optimize(graph, "y")
    assert sorted(node.op for node in small.library.definition("step").node_def) == ["AddV2", "Const"]
    assert_same(graph, small, x=1)


def test_a_placeholder_stays_though_its_branch_goes():
    graph = starting()
    placeholder(graph, "noise", (2,))
    constant(graph, "off", False)
    add(graph, "plain", "Switch", "x", "off")
    add(graph, "noisy", "Switch", "noise", "off")
    add(graph, "y", "Merge", "plain:0", "noisy:1", N=2)
    small = optimize(graph, "y")
    assert inputs_of(small["y"]) == ["x:0"]
    assert_same(graph, small, x=[1, 2], noise=[3, 4])
