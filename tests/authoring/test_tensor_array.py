import numpy as np
import pytest

import graphtool as gt
from graphtool import GraphError, TensorArray, raw_ops


def floats(size=3, **options):
    return TensorArray(gt.float32, size, **options)


def read_twice(array):
    first = array.read(0)
    with gt.control_dependencies([first]):
        return first, array.read(0)


def used_after_close():
    array = floats()
    with gt.control_dependencies([array.close()]):
        return array.size()


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda: floats().write(1, [4, 5]).read(1), [4, 5]),
        (lambda: floats().write(0, 1).write(2, 3).stack(), [1, 0, 3]),
        (lambda: floats(element_shape=[2]).read(1), [0, 0]),
        (lambda: floats(0, element_shape=[2]).stack(), []),
        (lambda: floats(0, dynamic_size=True).write(2, 7).stack(), [0, 0, 7]),
        (lambda: floats(1, dynamic_size=True).write(4, 7).size(), 5),
        (lambda: floats().unstack([5, 6, 7]).gather([2, 0]), [7, 5]),
        (lambda: floats().scatter([2, 0], [[1], [2]]).stack(), [[2], [0], [1]]),
        (lambda: floats(2, infer_shape=False).write(0, [1]).write(1, [2, 3]).concat(), [1, 2, 3]),
        (lambda: floats(2, infer_shape=False).split([1, 2, 3], [1, 2]).read(1), [2, 3]),
        (lambda: floats(1, dynamic_size=True).split([1, 2], [1, 1]).size(), 2),
        (lambda: read_twice(floats(clear_after_read=False).write(0, 1)), (1, 1)),
        (lambda: TensorArray(gt.string, 1).write(gt.constant(0, gt.int64), "a").identity().stack(), [b"a"]),
    ],
)
def test_what_an_array_does(evaluate, build, expected):
    assert evaluate(build) == expected


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: floats().write(-1, 1).flow, "index -1"),
        (lambda: floats().write(3, 1).flow, "not resizeable and size is 3"),
        (lambda: floats().write(0, 1).read(3), "index 3 but array size is 3"),
        (lambda: floats().write(0, gt.constant(1)).flow, "int32"),
        (lambda: floats(element_shape=[None, 2]).write(0, [[1]]).flow, "must be equal"),
        (lambda: floats().write(0, [1]).write(1, [1, 2]).flow, "must be equal"),
        (used_after_close, "already been closed"),
        (lambda: read_twice(floats().write(0, 1)), "cleared after a previous read"),
        (lambda: floats(element_shape=[None]).read(0), "fully defined"),
        (lambda: floats(2, infer_shape=False).write(0, [1]).write(1, [1, 2]).stack(), "inconsistent shapes"),
        (lambda: floats(2, infer_shape=False).write(0, [[1]]).write(1, [[1, 2]]).concat(), "after axis 0"),
        (lambda: floats(2).split([1, 2, 3], [1, 1]).flow, "sum to the 3 rows"),
        (lambda: floats(3).split([1, 2], [1, 1]).flow, r"3 vs\. 2"),
        (lambda: floats(-1).size(), "negative"),
        (lambda: floats(None), "needs either a size"),
    ],
)
def test_what_an_array_refuses(evaluate, build, message):
    with pytest.raises(GraphError, match=message):
        evaluate(build)


def test_a_loop_reads_one_array_and_fills_another(evaluate):
    def build():
        source = floats().unstack([[1.0], [2.0], [3.0]])
        _, squares = gt.while_loop(
            lambda i, _: i < 3, lambda i, out: (i + 1, out.write(i, source.read(i) ** 2)), [0, floats()]
        )
        stacked = gt.cond(True, lambda: squares, floats).stack()
        assert stacked.shape == (3, 1)
        return stacked

    assert evaluate(build) == [[1], [4], [9]]


def test_in_a_graph_an_array_lives_for_one_step_and_each_index_is_written_once(session):
    written = floats().write(0, 1)
    value = written.read(0)
    assert [value.eval(), value.eval()] == [1, 1]
    with pytest.raises(GraphError, match="already been written"):
        written.write(0, 2).flow.eval()


def test_a_gradient_array_adds_its_writes(session):
    gradients = floats().write(0, 1).grad("source")
    assert gradients.write(0, 2).write(0, 3).read(0).eval() == 5


def test_an_eager_write_is_in_place_and_copies_nothing():
    array, row = floats(2), gt.constant(np.ones(4, np.float32))
    assert array.write(0, np.zeros(4)) is array and array.write(0, row) is array
    assert array.stack().numpy().tolist() == array.stack().numpy().tolist() == [[1] * 4, [0] * 4]
    assert array.read(0).array is row.array
    with pytest.raises(TypeError, match="no gradient array"):
        array.grad("source")


def test_an_array_passes_through_a_function():
    assert gt.function(lambda array: array.write(1, 2))(floats(2).write(0, 1)).stack().numpy().tolist() == [1, 2]


def test_tensor_lists_are_values_with_zeros_where_unset(evaluate):
    def build():
        empty = raw_ops.TensorListReserve(element_shape=[1], num_elements=2, element_dtype=gt.int32)
        filled = raw_ops.TensorListSetItem(input_handle=empty, index=1, item=[7])
        return [
            raw_ops.TensorListStack(input_handle=x, element_shape=[1], element_dtype=gt.int32) for x in (filled, empty)
        ]

    assert evaluate(build) == [[[0], [7]], [[0], [0]]]
