import operator

import numpy as np
import pytest

import graphtool as gt
from graphtool import GraphError

MATRIX = np.array([[7, -3], [2, 5]], np.int32)
CUBE = np.arange(24).reshape(2, 3, 4)
BINARY = "add sub mul truediv floordiv mod matmul and_ or_ xor lt le gt ge"


@pytest.mark.parametrize("name", BINARY.split())
def test_an_operator_agrees_with_numpy_from_either_side(evaluate, name):
    apply, other = getattr(operator, name), MATRIX.T + 1
    results = evaluate(lambda: [apply(gt.constant(MATRIX), other.tolist()), apply(other, gt.constant(MATRIX))])
    assert results == [apply(MATRIX, other).tolist(), apply(other, MATRIX).tolist()]


def test_unary_boolean_and_string_operators(evaluate):
    def build():
        x, flags = gt.constant([-2.0, 3.0]), gt.constant([True, False])
        return [-x, abs(x), 2**x, ~flags, flags & True, flags ^ True, gt.constant("a") + "b", abs(gt.constant(3 + 4j))]

    assert evaluate(build) == [[2, -3], [2, 3], [0.25, 8], [False, True], [True, False], [False, True], b"ab", 5]


def test_operators_have_tensorflows_names(graph):
    x = gt.constant(1.0, name="x")
    assert [(x + 1).op.inputs[1].name, (2 * x).op.inputs[0].name, (x + x).name] == ["add/y:0", "mul/x:0", "add_1:0"]


def test_dtypes_are_never_mixed(graph):
    for other in (gt.constant(1.0), 0.5):
        with pytest.raises(TypeError, match="int32"):
            gt.constant(1) / other


def test_equality_is_identity_only_in_a_plain_graph(graph):
    x, y = gt.constant(1), gt.constant(1)
    assert x != y and x == graph.get_tensor_by_name("Const:0") == graph.output("Const:0") and {x: 1}[x.output] == 1
    assert gt.Session().run(gt.function(lambda a: [a == 1, a != 1])(x)) == [True, False]


@pytest.mark.parametrize(
    "key",
    [1, -1, (), np.s_[:, 1], np.s_[..., ::-2], np.s_[None, 1:, -2:0:-1, None], np.int64(0), CUBE[..., 0] % 8 == 0],
    ids=str,
)
def test_slicing_agrees_with_numpy(evaluate, key):
    assert evaluate(lambda: gt.constant(CUBE)[key]) == CUBE[key].tolist()


def test_tensors_index_and_are_packed(evaluate):
    def build():
        one = gt.constant(1, gt.int64)
        return gt.constant(CUBE)[one, gt.constant(1) :, 0], gt.convert_to_tensor([[one, 2], [3, 4]])

    assert evaluate(build) == ([16, 20], [[1, 2], [3, 4]])


def test_shapes_are_known_at_once_and_can_be_refined(graph):
    x = gt.placeholder(gt.float32, [None, 3, None])
    assert x[:, 1:].shape.as_list() == [None, 2, None]
    x.set_shape([5, None, None])
    assert (x + 1).shape == (5, 3, None) and not x.shape.is_fully_defined() and x.shape[1:] + [1] == [3, None, 1]  # noqa: RUF005
    with pytest.raises(ValueError, match="must be equal"):
        x.set_shape([6, 3, 1])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (bool, "no value yet"),
        (np.asarray, "no value yet"),
        (list, "no known number of rows"),
        (lambda x: x[0.5], "valid indices"),
        (lambda x: x[[0, 1]], "valid indices"),
        (lambda x: x[0, 0], "strided_slice"),
        (lambda x: x.eval(), "no session"),
    ],
)
def test_what_a_symbolic_tensor_cannot_do(graph, misuse, message):
    x = gt.placeholder(gt.float32, [None])
    with pytest.raises((GraphError, gt.UsageError), match=message):
        misuse(x)
    assert len(graph) == 1


def test_constant_fills_and_reshapes(evaluate):
    assert evaluate(lambda: [gt.constant(7, shape=[2]), gt.constant([1, 2], shape=[2, 1])]) == [[7, 7], [[1], [2]]]
