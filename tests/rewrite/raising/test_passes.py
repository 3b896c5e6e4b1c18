from collections import Counter

import numpy as np
import pytest

from graphtool import Graph, Session, optimize
from graphtool.graph.library import all_graphs
from graphtool.ops.traits import V1_CONTROL_FLOW
from graphtool.rewrite.optimize import optimize_with_report
from graphtool.rewrite.raising.passes import raise_control_flow
from tests.builders import add, placeholder
from tests.flow_builders import FEEDS, random_program, with_inputs

RAISE = "raise-control-flow"


def ops_in(graph):
    return Counter(node.op for body in all_graphs(graph) for node in body)


def v1_ops(graph):
    return {op for op in ops_in(graph) if op in V1_CONTROL_FLOW or op.startswith("TensorArray")}


def results(graph, outputs, feeds=FEEDS):
    session = Session(graph)
    fetches = [graph.output(name).name for name in outputs]
    return [session.run(fetches, {f"{k}:0": v for k, v in each.items() if k in graph}) for each in feeds]


def checked(graph, *outputs, passes=(RAISE,), feeds=FEEDS, **options):
    """Return the outcome of the pass, having compared its results with the original's."""
    outcome = optimize_with_report(graph, outputs, passes=passes, **options)
    saved = Graph.from_graph_def(outcome.graph.as_graph_def())
    for got, expected in zip(results(saved, outputs, feeds), results(graph, outputs, feeds)):
        for first, second in zip(got, expected):
            np.testing.assert_allclose(first, second, rtol=1e-5, atol=1e-6, strict=True)
    return outcome


def raised(graph, *outputs, **options):
    outcome = checked(graph, *outputs, **options)
    assert (v1_ops(outcome.graph), outcome.warnings) == (set(), ())
    return outcome.graph


def assert_stays(graph, *outputs, reason, op, **options):
    outcome = checked(graph, *outputs, **options)
    (warning,) = outcome.warnings
    assert warning.code == "not-raised"
    assert reason in warning.message
    assert op in v1_ops(outcome.graph)


def negated(flow):
    return [flow.op("Neg", "x")]


def sine(flow):
    return [flow.op("Sin", "x", name="sine")]


def halved(flow, _, x):
    return [flow.op("Mul", x, 0.5)]


@pytest.mark.parametrize("seed", range(14))
def test_random_programs_are_raised_whole(seed):
    raised(random_program(seed), "y", passes=[[RAISE], ["default", RAISE]][seed % 2])


def test_the_random_programs_have_every_construct():
    ops = sum((ops_in(optimize(random_program(seed), "y", passes=RAISE)) for seed in range(12)), Counter())
    lists = {"TensorListFromTensor", "TensorListGetItem", "TensorListSetItem", "TensorListStack"}
    assert {"StatelessIf", "StatelessCase", "StatelessWhile", *lists} <= ops.keys()


def test_it_is_no_default_pass():
    flow = with_inputs()
    assert "Merge" in ops_in(optimize(flow.graph, flow.cond("flag", negated, sine)))


def test_names_stay_outside_and_inside():
    flow = with_inputs()
    (merge,) = flow.cond("flag", negated, sine)
    graph = raised(flow.graph, merge, f"{merge}:1")
    node = graph[merge].inputs[0].node
    assert node.op == "StatelessIf"
    assert graph.library[node.attrs["then_branch"].name].body["sine"].op == "Sin"


def test_the_function_for_the_exporter_says_what_it_made_and_left():
    flow = with_inputs()
    (merge,) = flow.cond("flag", negated, sine)
    outputs = [flow.graph.output(name) for name in (merge, "sine", *flow.repeat("n", halved, "x"))]
    made, left = raise_control_flow(flow.graph, outputs)
    assert [flow.graph[name].op for name in made] == ["StatelessWhile"]
    assert left == {flow.graph[merge]: "'sine' inside it is fetched or fed"}


def test_a_shape_may_change_between_iterations():
    flow = with_inputs()
    (y,) = flow.repeat("n", lambda inner, _, x: [inner.op("ConcatV2", x, "x", 0, N=2)], "x")
    assert raised(flow.graph, y)[y].inputs[0].node.attrs["output_shapes"][1] is None


def test_conds_in_a_row_may_share_their_pivots():
    flow = with_inputs()
    y = "x"
    for _ in range(3):
        (y,) = flow.cond("flag", lambda f, y=y: [f.op("AddV2", y, 1.0)], lambda f, y=y: [f.op("Mul", y, 2.0)])
    assert ops_in(raised(flow.graph, y, passes=["default", RAISE]))["StatelessIf"] == 3


@pytest.mark.parametrize("is_random", [False, True])
def test_a_branch_may_read_its_own_conds_result_as_a_gradient_does(is_random):
    flow, kept = with_inputs(), []

    def forward(branch):
        seeded = {"dtype": "float32", "seed": 1, "seed2": 2}
        kept.append((branch, branch.op("RandomUniform", [3, 2], **seeded) if is_random else branch.op("Sin", "x")))
        return [kept[-1][1]]

    (first,) = flow.cond("flag", forward, forward)
    y = flow.raw("Merge", *(branch.op("Mul", inner, first) for branch, inner in kept), N=2)
    if is_random:
        assert_stays(flow.graph, y, reason="cannot run twice", op="Merge")
    else:
        assert ops_in(raised(flow.graph, y))["StatelessIf"] == 2


def test_a_cond_is_one_node_wherever_the_file_lists_its_merges():
    flow, kept = with_inputs(), []

    def branch(inner):
        kept.append((inner, inner.op("Sin", "x")))
        return [kept[-1][1]]

    (first,) = flow.cond("flag", branch, branch)
    late = flow.op("Cos", "x")
    second = flow.raw("Merge", *(inner.op("Mul", value, late) for inner, value in kept), N=2)
    assert ops_in(raised(flow.graph, first, second))["StatelessIf"] == 1


def test_an_assert_fails_only_in_its_branch():
    flow = with_inputs()

    def failing(branch):
        return [branch.op("Identity", "x", "^" + branch.op("Assert", False, "n", T=["int32"]))]

    (y,) = flow.cond("flag", negated, failing)
    graph = raised(flow.graph, y, feeds=FEEDS[1:2])
    with pytest.raises(Exception, match="ssertion failed"):
        results(graph, [y])


def counted_in_a_variable(flow):
    """Add a loop whose second result, but not its first, adds to a variable."""
    add(flow.graph, "v", "VarHandleOp", dtype="float32", shape=(), shared_name="v")
    flow.op("AssignVariableOp", "v", 0.0, dtype="float32", name="init")
    flow.op("ReadVariableOp", "v", dtype="float32", name="read")

    def body(inner, _, a, b):
        update = inner.op("AssignAddVariableOp", "v", 1.0, dtype="float32")
        return [inner.op("Neg", a), inner.op("Identity", b, f"^{update}")]

    return flow.repeat("n", body, "x", "x")


@pytest.mark.parametrize(("wanted", "is_raised"), [([1], True), ([0, 1], False)])
def test_effects_happen_once_an_iteration_and_only_for_who_asks(wanted, is_raised):
    flow = with_inputs()
    exits = counted_in_a_variable(flow)
    graph = optimize(flow.graph, [*(exits[at] for at in wanted), "init", "read"], passes=["prune", RAISE])
    assert ("While" in ops_in(graph)) == is_raised
    session = Session(graph)
    session.run("init")
    for at in wanted:
        session.run(exits[at], {"x:0": FEEDS[0]["x"], "n:0": 3})
        assert session.run("read:0") == 3 * at


def test_an_output_comes_to_need_no_feed_of_a_node_that_is_no_output():
    flow = with_inputs()
    placeholder(flow.graph, "other")
    y, _ = flow.repeat("n", lambda inner, _, a, b: [inner.op("Neg", a), inner.op("Neg", b)], "x", "other")
    assert_stays(flow.graph, y, reason="different feeds", op="Enter")
    raised(flow.graph, y, passes=["prune", RAISE])


def test_a_fetched_or_fed_inner_tensor_keeps_its_cond():
    flow = with_inputs()
    (y,) = flow.cond("flag", negated, sine)
    assert_stays(flow.graph, y, "sine", reason="'sine' inside it is fetched", op="Merge", feeds=FEEDS[:1])
    assert_stays(flow.graph, y, inputs=["sine"], reason="whole cond", op="Merge")


def test_a_stack_keeps_its_loop_but_not_the_cond_after_it():
    flow = with_inputs()
    stack = flow.op("StackV2", -1, elem_type="float32")
    (y,) = flow.repeat("n", lambda inner, _, x: [inner.op("StackPushV2", stack, x, T="float32")], "x")
    (y,) = flow.cond("flag", lambda _: [y], negated)
    assert_stays(flow.graph, y, reason="gradient's stack", op="Enter")
    assert "StatelessIf" in ops_in(optimize(flow.graph, y, passes=RAISE))


def test_a_merge_of_unrelated_branches_stays():
    flow = with_inputs()
    first, second = flow.op("Switch", "x", "flag"), flow.op("Switch", "x", flow.op("LogicalNot", "flag"))
    assert_stays(flow.graph, flow.raw("Merge", first, second, N=2), reason="whole cond", op="Merge")


def test_a_long_branch_needs_no_recursion():
    flow = with_inputs()

    def long(branch):
        value = "x"
        for _ in range(3000):
            value = branch.op("Neg", value)
        return [value]

    raised(flow.graph, *flow.cond("flag", long, sine))


@pytest.mark.parametrize("version", [2, 3])
def test_an_array_grows_and_has_zeros_where_unwritten(version):
    flow = with_inputs()
    handle, written = flow.array(1, version, dynamic_size=True, element_shape=(3, 2))

    def body(inner, index, written):
        return [inner.write(handle, inner.op("AddV2", index, 2), "x", written, version)]

    (written,) = flow.repeat("n", body, written)
    size = flow.op(f"TensorArraySizeV{version}", handle, written)
    raised(flow.graph, size, flow.op(f"TensorArrayConcatV{version}", handle, written, dtype="float32"))


@pytest.mark.parametrize("identical", [False, True])
def test_scatter_and_gather(identical):
    flow = with_inputs()
    shape = {"identical_element_shapes": True} if identical else {"element_shape": (2,)}
    handle, written = flow.array(5, **shape)
    written = flow.op("TensorArrayScatterV3", handle, [3, 0, 2], "x", written, T="float32")
    gathers = (flow.op("TensorArrayGatherV3", handle, at, written, dtype="float32") for at in ([2, 3], [1, 4]))
    raised(flow.graph, *gathers)


def test_rows_that_do_not_fill_an_array_leave_its_size():
    flow = with_inputs()
    handle, written = flow.array(5, element_shape=(2,))
    raised(flow.graph, flow.stack(handle, flow.unstack(handle, 3, "x", written)))


def test_split_and_concat():
    flow = with_inputs()
    handle, written = flow.array(2, clear_after_read=False)
    written = flow.op("TensorArraySplitV3", handle, "x", np.array([1, 2], np.int64), written, T="float32")
    joined = flow.op("TensorArrayConcatV3", handle, written, dtype="float32")
    raised(flow.graph, joined, f"{joined}:1", flow.read(handle, 1, written))


def test_a_loop_may_read_what_it_wrote():
    flow = with_inputs()
    handle, written = flow.array(4, clear_after_read=False, element_shape=(3, 2))

    def body(inner, index, written):
        return [
            inner.write(
                handle, inner.op("AddV2", index, 1), inner.op("Sin", inner.read(handle, index, written)), written
            )
        ]

    raised(flow.graph, flow.stack(handle, *flow.repeat("n", body, flow.write(handle, 0, "x", written))))


def past_a_control_edge(flow, handle, start):
    return flow.read(handle, 0, flow.op("Identity", start, "^" + flow.write(handle, 0, "x", start)))


def past_a_branch(flow, handle, start):
    def writing(branch):
        return [branch.op("Identity", start, "^" + branch.write(handle, 0, "x", start))]

    return flow.read(handle, 0, *flow.cond("flag", lambda _: [start], writing))


def past_an_iteration(flow, handle, start):
    def body(inner, index, total):
        total = inner.op("AddV2", total, inner.read(handle, index, inner.op("Identity", start, f"^{total}")))
        return [inner.op("Identity", total, "^" + inner.write(handle, inner.op("AddV2", index, 1), "x", start))]

    return flow.repeat("n", body, "x")[0]


@pytest.mark.parametrize("build", [past_a_control_edge, past_a_branch, past_an_iteration])
def test_an_array_stays_if_a_read_sees_a_write_that_its_flow_does_not(build):
    flow = with_inputs()
    y = build(flow, *flow.array(4, clear_after_read=False, element_shape=(3, 2)))
    assert_stays(flow.graph, y, reason="before an earlier write", op="TensorArrayV3")


def test_an_array_stays_if_its_flow_is_a_number():
    flow = with_inputs()
    handle, start = flow.array(1)
    written = flow.write(handle, 0, "x", start)
    assert_stays(flow.graph, written, reason="fetched", op="TensorArrayV3")
    assert_stays(flow.graph, flow.op("Neg", written), reason="reads the flow", op="TensorArrayV3")
