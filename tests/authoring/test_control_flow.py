import numpy as np
import pytest

import graphtool as gt
from graphtool import GraphError, cond, raw_ops, while_loop


@pytest.mark.parametrize(("pred", "expected"), [(True, {"k": [3, 1]}), (False, {"k": [10, 0]})])
def test_cond_takes_one_branch_with_its_own_captures(evaluate, pred, expected):
    def build():
        a, b = gt.constant(2), gt.constant(5)
        return cond(gt.constant(pred), lambda: {"k": [a + 1, 1]}, lambda: {"k": [b * a, 0]})

    assert evaluate(build) == expected


def test_only_the_taken_branch_has_effects(session):
    v, pred = gt.Variable(0), gt.placeholder(gt.bool, [])
    done = cond(pred, lambda: v.assign_add(1, read_value=False), raw_ops.NoOp)
    v.initializer.run()
    for value in (True, False, True):
        done.eval({pred: value})
    assert v.eval() == 2 and done.op.type == "If"


def test_a_conds_shape_is_what_both_branches_share(graph):
    result = cond(gt.placeholder(gt.bool), lambda: np.ones((2, 3)), lambda: np.ones((2, 4)))
    assert result.shape == [2, None] and result.op.type == "StatelessIf"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((True, lambda: 1, lambda: 1.0), "return int32 and float32"),
        ((True, lambda: [1, 2], lambda: [1]), "same structure"),
        ((True, lambda: 1, lambda: None), "same structure"),
        ((True, 1, lambda: 1), "true_fn must be callable"),
        (([True], lambda: 1, lambda: 1), r"pred .* its shape is \(1,\)"),
        ((1.5, lambda: 1, lambda: 1), "pred does not match"),
    ],
)
def test_a_bad_cond_is_refused(graph, arguments, message):
    with pytest.raises(GraphError, match=message):
        cond(*arguments)
    assert len(graph) == len(graph.library) == 0


def test_loops_nest_with_branches_captures_and_structures(evaluate):
    def build():
        limit, step = gt.constant(5), gt.constant(1)

        def body(i, state):
            (inner,) = while_loop(lambda j: j < i, lambda j: j + step, [0])
            return i + step, {"odd": state["odd"] + cond(i % 2 > 0, lambda: inner, lambda: 0)}

        return while_loop(lambda i, _: i < limit, body, (0, {"odd": 0}))

    assert evaluate(build) == (5, {"odd": 4})


@pytest.mark.parametrize(("limit", "expected"), [(0, 1), (3, 8), (50, 128)])
def test_maximum_iterations(evaluate, limit, expected):
    assert evaluate(lambda: while_loop(lambda x: x < 100, lambda x: x * 2, [1], maximum_iterations=limit)) == [expected]


def test_a_loop_updates_variables_in_order():
    total = gt.Variable(0)

    @gt.function
    def add_up(n):
        total.assign(100)
        while_loop(lambda i: i < n, lambda i: [total.assign_add(i), i + 1][1], [0])
        return total

    assert add_up(np.int32(4)) == 106


def grow(**options):
    return while_loop(lambda x: raw_ops.Size(input=x) < 4, lambda x: raw_ops.ConcatV2(values=[x, x], axis=0), **options)


def test_a_shape_may_change_only_within_its_invariant(session):
    start = [gt.constant([1])]
    with pytest.raises(ValueError, match=r"must keep shape \(1,\), but has \(2,\) after one iteration"):
        grow(loop_vars=start)
    with pytest.raises(ValueError, match="on entry"):
        grow(loop_vars=start, shape_invariants=[gt.TensorShape([3])])
    (grown,) = grow(loop_vars=start, shape_invariants=[gt.TensorShape([None])])
    assert grown.shape == [None] and grown.eval().tolist() == [1] * 4


@pytest.mark.parametrize(
    ("test", "body", "loop_vars", "message"),
    [
        (lambda i: i < 3, lambda i: gt.cast(i, gt.float32), [0], "enters the loop as int32, but is float32"),
        (lambda i: i < 3, lambda i: (i, i), [0], "structure of loop_vars"),
        (lambda i: i, lambda i: i, [1], "the result of cond"),
        (lambda i: True, lambda i: i, 0, "list or tuple"),
    ],
)
def test_a_bad_loop_is_refused(evaluate, test, body, loop_vars, message):
    with pytest.raises(GraphError, match=message):
        evaluate(lambda: while_loop(test, body, loop_vars))
