import numpy as np
import pytest

import graphtool as gt
from graphtool import GraphError, Normal, Variable, copy, import_graph_def, raw_ops
from tests.builders import constant, counting_loop

PRODUCT = "samples/models/product.pbtxt"
KINDS = {
    "tensor": lambda value: gt.constant(value),
    "variable": lambda value: Variable(value),
    "random": lambda value: Normal(value, 1e-4),
    "default": lambda value: raw_ops.PlaceholderWithDefault(input=value, shape=[]),
}


@pytest.mark.parametrize("new", KINDS)
@pytest.mark.parametrize("old", KINDS)
def test_anything_swaps_for_anything(session, old, new):
    x, qx = KINDS[old](2.0), KINDS[new](4.0)
    z = x * 3
    copied = copy(z, {x: qx})
    gt.global_variables_initializer().run()
    assert session.run([z, copied + 1]) == pytest.approx([6, 13], abs=0.01)


@pytest.mark.parametrize("new", [*KINDS, "number"])
def test_anything_can_replace_a_random_variables_parent(session, new):
    z = Normal(0.0, 1.0)
    copied = copy(Normal(z, 1e-4), {z: KINDS.get(new, float)(4.0)})
    gt.global_variables_initializer().run()
    assert session.run([copied, copied.loc]) == pytest.approx([4, 4], abs=0.01)


def test_two_copies_with_one_variable_swapped_in_share_their_nodes(graph):
    x, v = gt.constant(1.0), Variable(2.0)
    y = -x
    assert copy(y * 2, {x: v}).op.inputs[0] is copy(y, {x: v})


def test_variables_and_placeholders_are_their_own_copies(graph):
    v, x = Variable(1.0), gt.placeholder(gt.float32)
    assert copy([v, x]) == [v, x] and copy(v.assign(x, read_value=False)).type == "AssignVariableOp"


def test_a_random_variable_is_rebuilt_from_copied_parameters_parents_first(session):
    a = Normal(0.0, 1e-4, name="a")
    b = Normal(a, 1e-4, name="b")
    c = Normal(b * 2, 1.0, name="c")
    copied = copy(c, {a: Normal(5.0, 1e-4, name="qa")})
    assert [rv.name for rv in gt.random_variables()] == ["a", "b", "c", "qa", "copied/b", "copied/c"]
    assert type(copied) is Normal and copied is gt.random_variables()[-1]
    assert session.run([copied.loc, copied.log_prob(10.0)]) == pytest.approx([10, -0.919], abs=0.01)


@pytest.mark.parametrize(("copy_parent_rvs", "count"), [(False, 3), (True, 4)])
def test_without_copy_parent_rvs_only_their_samples_are_copied(session, copy_parent_rvs, count):
    parent = Normal(0.0, 1.0)
    child = Normal(parent, 1.0)
    copied = copy(child, copy_parent_rvs=copy_parent_rvs)
    original, redrawn = session.run([child.loc, copied.loc])
    assert len(gt.random_variables()) == count and original != redrawn


@pytest.mark.parametrize("order", [1, -1])
def test_a_random_variable_and_its_reader_share_one_copy_in_either_order(session, order):
    x = Normal(0.0, 1.0)
    first, second = session.run([copy(item) for item in [x, x + 0][::order]])
    assert first == second and copy(x) is copy(x) and len(gt.random_variables()) == 2


def test_replace_itself_and_copy_q(session):
    gt.set_random_seed(1)
    x, qx = Normal(0.0, 1.0), Normal(9.0, 1.0)
    assert copy(x, {x: qx}, replace_itself=True) is qx and abs(copy(x, {x: qx}).eval()) < 5
    fresh = copy(x, {x: qx}, "again", replace_itself=True, copy_q=True, copy_parent_rvs=False)
    drawn, redrawn, loc = session.run([qx, fresh, fresh.loc])
    assert drawn != redrawn and loc == 9


def test_an_observed_variable_gets_copied_parameters_though_its_value_does_not_read_them(session):
    z = Normal(0.0, 1.0)
    observed = Normal(Normal(z, 1e-4), 1.0, value=3.0)
    copied = copy(observed, {z: gt.constant(7.0)})
    assert session.run([copied, copied.loc]) == pytest.approx([3, 7], abs=0.01) and len(gt.random_variables()) == 5


def test_a_swap_reaches_into_a_loop_through_its_captures(session):
    step = gt.constant(1)
    _, total = gt.while_loop(lambda i, _: i < 3, lambda i, total: (i + 1, total + step), [0, 0])
    assert session.run([total, copy(total, {step: 5})]) == [3, 15]


def test_a_refused_copy_changes_nothing(graph):
    x, wrong = Normal(0.0, 1.0), gt.Bernoulli(0.0)
    y = Normal(x, 1.0)
    count = len(graph)
    with pytest.raises(GraphError, match="must keep the dtype"):
        copy(y, {x: wrong})
    assert len(graph) == count and len(gt.random_variables()) == 3


def test_copy_works_inside_a_function():
    weight, other, outside = Variable(2.0), Variable(7.0), gt.constant(10.0)

    @gt.function
    def variants(x):
        y = x * weight
        swaps = [{x: outside}, {weight: other}, {weight: x}, {x: other}]
        return [y, *(copy(y, swap, f"copy{index}") for index, swap in enumerate(swaps))]

    assert variants(np.float32(3)) == [6, 20, 21, 9, 14]


def test_import_takes_and_returns_built_objects_under_the_scopes(session):
    v, gate = Variable(5.0), raw_ops.NoOp()
    with gt.name_scope("outer"), gt.device("/cpu:0"), gt.control_dependencies([gate]):
        z, y = import_graph_def(gt.load(PRODUCT), {"x": v}, ["z:0", "y"])
    v.initializer.run()
    assert (z.name, z.device, y.control_inputs, (z + 1).eval()) == ("outer/import/z:0", "/device:CPU:0", [gate], 16)


def test_an_imported_graph_is_called_inside_a_function_and_sees_updates():
    v, product = Variable(1.0), gt.load(PRODUCT)

    @gt.function
    def f(x):
        v.assign_add(1)
        return import_graph_def(product, {"x": x, "y": v}, ["z:0"])[0]

    assert [f(np.float32(10)), f(np.float32(10))] == [20, 30]


def test_a_function_runs_only_what_it_needs_of_an_import():
    with gt.Graph().as_default() as source:
        x = gt.placeholder(gt.float32, name="x")
        raw_ops.Assert(condition=gt.placeholder(gt.bool), data=[x])
        raw_ops.Neg(x=x, name="y")
    negate = gt.function(lambda x: import_graph_def(source, {"x": x}, ["y:0"])[0])
    assert gt.function(lambda: negate(gt.constant(2.0)))() == -2
    with pytest.raises(GraphError, match=r"'import/x'(.|\n)*input_map"):
        gt.function(lambda: import_graph_def(source, None, ["y:0"]))()


def test_an_imported_v1_loop_runs_in_a_function_between_updates():
    source, v = gt.Graph(), Variable(0)
    counting_loop(source, "loop", *(constant(source, name, 1).name for name in ("start", "limit", "step")))

    @gt.function
    def count(limit):
        v.assign(3)
        (end,) = import_graph_def(source, {"limit": limit, "step": v}, ["loop/exit:0"])
        v.assign(100)
        return end

    assert count(gt.constant(8)) == gt.function(lambda: count(gt.constant(8)))() == 10
