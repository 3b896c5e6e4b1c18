import numpy as np
import pytest

import graphtool as gt

ROWS = np.float32([[1, 2], [3, 4], [5, 6]])


def test_rows_are_mapped_and_stacked(evaluate):
    assert evaluate(lambda: gt.map_fn(lambda row: row[0] * row, ROWS)) == [[1, 2], [9, 12], [25, 30]]


def test_nests_go_in_and_come_out(evaluate):
    def step(pair):
        return {"sum": pair[0] + gt.cast(pair[1], gt.float32), "odd": pair[1] % 2 > 0}

    signature = {"sum": gt.TensorSpec([2], gt.float32), "odd": gt.bool}
    result = evaluate(lambda: gt.map_fn(step, (ROWS, np.arange(3)), fn_output_signature=signature))
    assert result == {"sum": [[1, 2], [4, 5], [7, 8]], "odd": [False, True, False]}


def test_maps_nest(evaluate):
    assert evaluate(lambda: gt.map_fn(lambda row: gt.map_fn(lambda x: x - row[0], row), ROWS)) == [[0, 1]] * 3


def test_no_rows_give_no_rows(evaluate):
    spec = gt.TensorSpec([2], gt.float32)
    assert evaluate(lambda: gt.raw_ops.Shape(input=gt.map_fn(abs, ROWS[:0], spec))) == [0, 2]


def test_one_loop_serves_any_number_of_rows(session):
    rows = gt.placeholder(gt.float32, [None, 2])
    result = gt.map_fn(lambda row: row[:1], rows)
    assert result.shape.as_list() == [None, 1]
    assert [session.run(result, {rows: ROWS[:count]}).shape for count in (0, 1, 3)] == [(0, 1), (1, 1), (3, 1)]


@pytest.mark.parametrize("count", [2, 4])
def test_unequal_numbers_of_rows_fail_when_they_are_known(session, count):
    with pytest.raises(gt.GraphError, match="numbers of rows"):
        gt.map_fn(lambda pair: pair, (ROWS, np.zeros(count)))
    other = gt.placeholder(gt.float32, [None])
    result = gt.map_fn(lambda pair: pair[0] + pair[1], (ROWS, other), gt.float32)
    with pytest.raises(gt.GraphError):
        session.run(result, {other: np.zeros(count)})


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ((abs, [1, 2]), "no scalars"),
        ((3, ROWS), "must be callable"),
        ((lambda row: row > 0, ROWS), "fn_output_signature"),
        ((lambda row: row, ROWS, (gt.float32, gt.float32)), "fn must return"),
    ],
)
def test_mistakes_are_named(evaluate, arguments, says):
    with pytest.raises(gt.GraphError, match=says):
        evaluate(lambda: gt.map_fn(*arguments))
