import copy
import dataclasses
from collections import namedtuple

import numpy as np
import pytest

import graphtool as gt
from graphtool import GraphError, TensorSpec, Variable, function, raw_ops

SCALAR = TensorSpec([])
Pair = namedtuple("Pair", "left right")


@dataclasses.dataclass(frozen=True)
class Box:
    item: object


def test_arguments_become_placeholders_named_after_the_parameters():
    @function
    def f(x, nested, *rest, flag=True, **more):
        return x

    traced = f.get_concrete_function(SCALAR, {"b": SCALAR, "a": [TensorSpec([2], name="Own")]}, SCALAR, z=np.ones(3))
    assert [x.op.name for x in traced.inputs] == ["x", "Own", "nested", "rest", "z"]
    assert [arg.name for arg in traced.function_def.signature.input_arg][:2] == ["x", "own"]
    args, kwargs = traced.structured_input_signature
    assert args[1]["a"] == [TensorSpec([2], name="Own")]
    assert kwargs == {"flag": True, "z": TensorSpec([3], gt.float64, "z")}


def test_nested_arguments_and_results_keep_their_structure():
    @function
    def f(pair, box):
        return {"sum": pair.left + box.item, "rest": (None, Pair(1, [pair.right]), Box("text"))}

    result = f(Pair(np.float32(1), None), Box(np.float32(2)))
    assert result == {"sum": 3, "rest": (None, Pair(1, [None]), Box("text"))} and list(result) == ["sum", "rest"]
    assert f.concrete_functions[0].structured_outputs["rest"][1] == Pair(TensorSpec([], gt.int32), [None])
    assert function(lambda: None)() is None


def test_there_is_a_trace_per_kind_of_arguments():
    scale = function(lambda x, by=1: x * by)
    for x, by, traces in [(np.ones(2), 1, 1), (np.zeros(2), 1, 1), (np.ones(3), 1, 2), (np.ones(2), 1.0, 3)]:
        assert scale(x, by=by).numpy().tolist() == x.tolist() and len(scale.concrete_functions) == traces


def test_an_input_signature_gives_one_trace_and_converts_arguments():
    @function(input_signature=[TensorSpec([None], name="values"), {"by": SCALAR}])
    def scale(x, options, offset=1):
        return x * options["by"] + offset

    assert scale([1, 2], options={"by": Variable(2.0)}).numpy().tolist() == [3, 5]
    assert scale(np.ones(1), {"by": 0}).dtype is gt.float32
    (traced,) = scale.concrete_functions
    assert traced(values=[2], options=3).numpy().tolist() == [7]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (([[1.0]], [1.0]), r"argument 'x' of function 'lambda'.*its shape is \(1, 1\)"),
        ((gt.constant([1]), [1.0]), "argument 'x'.*int32"),
        (([1.0], 1.0), "argument 'y'.*structure"),
        (([1.0],), "argument 'y'.*missing"),
        (([1.0], [1.0], 5), "argument 'z'.*traced with the value 3"),
        (([1.0], [1.0], 3, 4), "too many"),
    ],
)
def test_arguments_must_match_the_signature(args, message):
    with pytest.raises(TypeError, match=message):
        function(lambda x, y, z=3: x, [TensorSpec([None]), [SCALAR]])(*args)


@pytest.mark.parametrize("signature", [SCALAR, [gt.float32], "x"])
def test_a_signature_is_a_list_of_specs(signature):
    with pytest.raises(TypeError, match="list of TensorSpecs"):
        function(lambda x: x, signature)


def test_outer_tensors_are_captured_once_in_order_of_use_through_every_level(session):
    a, b = gt.constant(2.0), gt.constant(5.0)
    inner = function(lambda: b * a + b)
    traced = function(lambda x: x + inner() + a).get_concrete_function(SCALAR)
    assert traced.captured_inputs == [b, a] and traced.inputs[1:] == traced.graph.internal_captures
    assert len(traced.function_def.signature.input_arg) == 3
    assert traced(1.0).eval() == 18 and traced(1.0).eval({b: 0}) == 3


def test_a_function_that_closes_over_its_callers_tensor_is_traced_again_for_another_caller():
    current = []
    inner = function(lambda: current[-1] * 2)
    outer = function(lambda x: (current.append(x), inner())[1])
    assert outer(np.ones(1)).numpy().tolist() == [2] and outer(np.ones(2)).numpy().tolist() == [2, 2]
    assert inner.concrete_functions == []


def test_a_tensor_that_leaked_from_a_function_is_out_of_scope():
    leaked = []

    @function
    def leaky():
        leaked.append(gt.constant(1, name="secret"))

    leaky()
    for use in (lambda: leaked[0] + 1, function(lambda: leaked[0]), lambda: function(lambda x: x)(leaked[0])):
        with pytest.raises(TypeError, match=r"'secret:0' is out of scope.*function 'leaky'"):
            use()


def test_a_tensor_of_an_unrelated_graph_is_refused():
    with gt.Graph().as_default():
        foreign = gt.constant(1)
    with pytest.raises(GraphError, match="another graph"):
        function(lambda: foreign + 1)()


def test_variables_are_captured_by_handle_and_watched():
    used, frozen, watched = Variable(1.0), Variable(2.0, trainable=False), Variable(0.0)
    inner = function(lambda: used + frozen)

    @function
    def outer():
        gt.get_default_graph().watch_variable(watched)
        return inner()

    assert inner() == outer() == 3
    used.assign(10)
    traced = outer.get_concrete_function()
    assert outer() == 12 and list(map(id, traced.captured_inputs)) == [id(used.handle), id(frozen.handle)]
    assert list(map(id, traced.variables)) == [id(watched), id(used), id(frozen)]
    assert list(map(id, traced.trainable_variables)) == [id(watched), id(used)]


def test_a_variable_argument_is_passed_by_reference():
    bump, first, second = function(lambda v: v.assign_add(1)), Variable(0), Variable(0)
    assert [int(bump(v)) for v in (first, first, second)] == [1, 2, 1]


def test_by_value_capture_reads_outside_and_is_inherited():
    v = Variable(1.0)
    inner = function(lambda: v * 1)
    outer = function(lambda: inner() + v, capture_by_value=True)
    assert inner() == 1 and outer() == 2
    v.assign(5)
    assert inner() == 5 and outer() == 2
    assert {x.dtype for x in outer.get_concrete_function().captured_inputs} == {gt.float32}


def test_by_value_capture_in_a_graph_reads_before_each_call(session):
    v = Variable(1.0)
    traced = function(lambda: v + 1, capture_by_value=True).get_concrete_function()
    assert [x.op.type for x in traced.captured_inputs] == ["ReadVariableOp"]
    v.assign(4).eval()
    assert traced().eval() == 5


def test_a_deferred_capture_is_evaluated_at_each_call_and_must_match_its_spec():
    state = {"value": {"k": 1.0}}

    @function
    def inner():
        capture = gt.get_default_graph().capture_call_time_value
        first, again = (capture(lambda: state["value"], {"k": SCALAR}, key="state") for _ in range(2))
        assert first is again
        return first["k"]

    outer = function(lambda: gt.cond(True, inner, lambda: 0.0) + inner())
    assert outer() == 2 and len(outer.get_concrete_function().inputs) == 1
    state["value"] = {"k": 4.0}
    assert (inner(), outer()) == (4, 8)
    for state["value"] in ({"k": [1.0]}, {"k": "text"}, 1.0):
        with pytest.raises(GraphError, match="deferred capture"):
            outer()


def test_a_function_graph_inherits_the_seed_and_sees_collections(graph):
    graph.seed = 5
    gt.add_to_collection("seen", 1)
    with gt.FuncGraph("f").as_default() as inner:
        gt.add_to_collection("seen", 2)
        gt.add_to_collection("trainable_variables", "shared")
    assert (inner.seed, inner.outer_graph, inner.get_collection("seen")) == (5, graph, [1, 2])
    assert (graph.get_collection("seen"), graph.get_collection("trainable_variables")) == ([1], ["shared"])


def test_stateful_ops_keep_program_order_and_run_without_a_reader():
    v = Variable(1)
    double = function(lambda: [v.assign(v * 2), None][1])

    @function
    def f():
        before = v.read_value()
        v.assign_add(2)
        double()
        gt.cond(before > 0, lambda: v.assign_add(1), lambda: 0)
        after = v.read_value()
        v.assign(100)
        return after, before

    assert f() == (7, 1) and v == 100


def test_order_is_kept_per_resource_and_reads_do_not_wait_for_reads():
    a, b = Variable(1), Variable(1)

    @function
    def f():
        a.assign(2, name="set_a", read_value=False)
        b.assign(2, name="set_b", read_value=False)
        a.read_value("first"), a.read_value("second")
        raw_ops.AssignVariableOp(resource=gt.identity(a.handle), value=3, name="again")

    traced = f.get_concrete_function()
    waits = {op.name: {x.name for x in op.control_inputs} for op in traced.graph.get_operations() if op.control_inputs}
    assert waits == {"first": {"set_a"}, "second": {"set_a"}, "again": {"set_a", "first", "second"}}
    assert set(traced.function_def.control_ret) == {"again", "set_b"} and traced.function_def.signature.is_stateful


def test_an_assertion_that_nothing_reads_still_fails():
    @function
    def checked(x):
        raw_ops.Assert(condition=x > 0, data=["not positive"])
        return x

    assert checked(np.int32(1)) == 1
    with pytest.raises(GraphError, match="not positive"):
        checked(np.int32(0))


@pytest.mark.parametrize("change", [lambda x: x["k"].append(1), lambda x: x.pop("k"), lambda x: x["k"].reverse()])
def test_mutating_an_argument_is_refused(change):
    argument = {"k": [np.ones(1), np.ones(1)]}
    with pytest.raises(ValueError, match="should not modify its input argument 'x'"):
        function(lambda x: [change(x), 1][1])(argument)
    assert len(argument["k"]) == 2


@pytest.mark.parametrize("result", [object(), {1, 2}, len])
def test_a_result_must_become_a_tensor(result):
    with pytest.raises(TypeError, match=f"returned a {type(result).__name__}, which cannot become a tensor"):
        function(lambda: [result])()


def test_recursion_must_end_during_the_trace():
    power = function(lambda x, n: x * power(x, n - 1) if n else 1)
    endless = function(lambda n: gt.cond(n > 0, lambda: endless(n - 1), lambda: 0))
    assert power(gt.constant(2), 3) == 8
    with pytest.raises(GraphError, match="calls itself"):
        endless(gt.constant(2))


def test_a_placeholder_in_a_function_is_refused():
    with pytest.raises(GraphError, match=r"'hole'.*nothing can feed"):
        function(lambda: gt.placeholder(gt.int32, name="hole") + 1)()


def test_an_unsaveable_function_passes_its_reasons_to_its_callers():
    @function
    def inner():
        gt.get_default_graph().mark_as_unsaveable("it reads the clock")
        return 1

    assert inner() == 1 and function(lambda: 1).get_concrete_function().graph.saveable
    outer = function(lambda: gt.cond(True, inner, lambda: 2)).get_concrete_function().graph
    assert not outer.saveable and outer.saving_errors == {"it reads the clock"}


class Counter:
    total = None

    @function(input_signature=[SCALAR])
    def add(self, x):
        if self.total is None:
            self.total = Variable(raw_ops.Fill(dims=[], value=10.0) + 1)
        return self.total.assign_add(x)


class Doubling(Counter):
    @function
    def add(self, x):
        return super().add(2 * x)


def test_each_instance_has_its_own_traces_and_may_make_variables_on_the_first_call():
    first, second = Counter(), Doubling()
    assert [first.add(1), first.add(1), second.add(1.0), Counter().add(0)] == [12, 13, 13, 11]
    twin = copy.deepcopy(first)
    assert first.add is first.add and (twin.add(5), first.total) == (18, 13)


def test_variables_are_made_once_and_not_from_arguments():
    with pytest.raises(ValueError, match="new variables on every call"):
        function(lambda: Variable(1) + 1)()
    with pytest.raises(ValueError, match="depends on 'x'"):
        function(lambda x: Variable(x + 1))(np.ones(1))


def test_a_call_in_a_graph_has_shapes_and_survives_saving(tmp_path):
    flatten = function(lambda x: function(lambda y: raw_ops.Reshape(tensor=y, shape=[-1, 2]))(x) + 1)
    with gt.Graph().as_default() as graph:
        y = gt.identity(flatten(gt.placeholder(gt.int32, [None], "x")), "y")
    assert y.shape == [None, 2] and y.op.inputs[0].op.type == "PartitionedCall" and len(graph.library) == 2
    gt.save(graph, tmp_path / "model.pbtxt")
    assert gt.Session(gt.load(tmp_path / "model.pbtxt")).run("y:0", {"x": [1, 2]}).tolist() == [[2, 3]]


def test_a_function_that_has_run_can_be_deep_copied():
    double = gt.function(lambda x: 2 * x)
    double(np.float32(1))
    copied = copy.deepcopy(double)
    assert copied.concrete_functions == []
    assert copied(np.float32(4)).numpy() == 8
