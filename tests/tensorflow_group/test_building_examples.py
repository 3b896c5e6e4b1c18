"""TensorFlow loads what the examples of docs/building.md build, once it is saved, and gets our results."""

import numpy as np
import pytest

import graphtool as gt
from graphtool.authoring.traced.functions import TracedFunction
from tests.test_docs import ROOT, check_doctest, examples

pytestmark = pytest.mark.tensorflow
tf = pytest.importorskip("tensorflow")

ARGUMENTS = {
    "accumulate": np.float32([-1, 2]),
    "squares": np.int32(5),
    "count_words": np.array([b"a b c", b""], object),
}


@pytest.fixture(scope="module")
def built():
    """The names that the page defines, and the graphs that it runs."""
    names, graphs, open_session = {}, [], gt.Session
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gt, "Session", lambda graph: graphs.append(graph) or open_session(graph))
        for _, text in examples(ROOT / "docs/building.md"):
            check_doctest(text, names, "building.md")
    return names, graphs


def assert_loads_and_agrees(function, argument, folder, variables=()):
    module = gt.Module()
    module.state = list(variables)
    module.function = gt.function(lambda x: function(x), [gt.TensorSpec(argument.shape, gt.as_dtype(argument.dtype))])
    gt.saved_model.save(module, folder)
    loaded = tf.saved_model.load(str(folder))
    theirs = loaded.function(tf.constant(argument))
    ours = function(gt.constant(argument))
    for got, expected in zip(tf.nest.flatten(theirs), tf.nest.flatten(ours), strict=True):
        np.testing.assert_array_equal(got.numpy(), expected.numpy(), strict=True)


def test_every_function_of_the_page_is_tried(built):
    assert {name for name, value in built[0].items() if isinstance(value, TracedFunction)} == ARGUMENTS.keys()


@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_function_loads(built, name, tmp_path):
    names, _ = built
    assert_loads_and_agrees(names[name], ARGUMENTS[name], tmp_path, [names["total"]])


def test_each_graph_loads(built, tmp_path):
    _, graphs = built
    assert len(graphs) >= 3
    for number, graph in enumerate(graphs):
        gt.save(graph, folder := str(tmp_path / str(number)))
        assert {node.name for node in graph} <= {op.name for op in tf.saved_model.load(folder).graph.get_operations()}


def in_branches(x):
    array = gt.TensorArray(gt.float32, 2).write(0, x)
    return gt.cond(x[0, 0] > 0, lambda: array.write(1, -x), lambda: array.write(1, x)).stack()


def in_a_call(x):
    return gt.function(lambda array: array.write(0, x))(gt.TensorArray(gt.float32, 1)).stack()


def in_nested_maps(x):
    return gt.map_fn(lambda row: gt.map_fn(lambda value: value * row, row), x)


@pytest.mark.parametrize("program", [in_branches, in_a_call, in_nested_maps])
def test_a_tensor_array_passes_into_any_function(program, tmp_path):
    assert_loads_and_agrees(program, np.float32([[1, 2], [3, 4]]), tmp_path)
