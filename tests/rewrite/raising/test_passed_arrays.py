import numpy as np
import pytest

import graphtool
from graphtool import Graph, Session, TensorArray, cond, map_fn, while_loop
from graphtool.graph.calls import functions_under
from tests.export.harness import exported_ops

FEEDS = [{"x": np.float32([[1, -2], [3, 4], [-5, 6]])[:rows], "flag": np.array(rows < 3)} for rows in (3, 1)]


def built(compute):
    with Graph().as_default() as graph:
        x, flag = graphtool.placeholder("float32", [None, 2], name="x"), graphtool.placeholder("bool", [], name="flag")
        graphtool.identity(compute(x, flag), name="y")
    return graph


def raised_ops(graph):
    """Raise a graph, hold it to the original, and return the ops that it uses."""
    raised = graphtool.optimize(graph, ["y"], passes=["raise-control-flow", "prune"])
    raised = Graph.from_graph_def(raised.as_graph_def())
    assert not [each for each in graphtool.validate(raised) if each.severity.name == "ERROR"]
    for feeds in FEEDS:
        got = Session(raised).run("y:0", {name: value for name, value in feeds.items() if name in raised})
        np.testing.assert_array_equal(got, Session(graph).run("y:0", feeds), strict=True)
    bodies = [raised, *(raised.library[name].body for name in functions_under(raised, raised))]
    return {node.op for body in bodies for node in body}


def mapped(x, _flag):
    return map_fn(lambda row: row * 2.0, x)


def mapped_twice(x, flag):
    return mapped(mapped(x, flag), flag)


def nested(x, _flag):
    return map_fn(lambda row: map_fn(lambda item: item + row[0], row), x)


def written_in_a_branch(x, flag):
    array = TensorArray("float32", 2, element_shape=[2]).write(0, x[0])
    return cond(flag, lambda: array.write(1, -x[0]), lambda: array).stack()


def grown_and_read_back(x, _flag):
    array = TensorArray("float32", 0, dynamic_size=True, clear_after_read=False).write(0, x[0])
    return while_loop(lambda i, _: i < 3, lambda i, a: (i + 1, a.write(i + 1, a.read(i) * 2.0)), [0, array])[1].stack()


@pytest.mark.parametrize("compute", [mapped, mapped_twice, nested, written_in_a_branch, grown_and_read_back])
def test_an_array_in_functions_becomes_a_list_and_exports(compute):
    graph = built(compute)
    assert not [op for op in raised_ops(graph) if op.startswith("TensorArray")]
    assert exported_ops(graph, ["y:0"], *FEEDS).keys() & {"If", "Loop"}


def test_a_map_is_a_loop_with_a_scan_output():
    assert "ScatterND" not in exported_ops(built(mapped), ["y:0"], *FEEDS)


def written_behind_the_flow(x, _flag):
    array = TensorArray("float32", 2, element_shape=[2])

    def step(index):
        with graphtool.control_dependencies([array.write(index, x[0]).flow]):
            return index + 1

    with graphtool.control_dependencies(while_loop(lambda index: index < 2, step, [0])):
        return array.stack()


def read_by_an_old_flow(x, flag):
    array = TensorArray("float32", 1, element_shape=[2])
    with graphtool.control_dependencies([cond(flag, lambda: array.write(0, x[0]), lambda: array).flow]):
        return array.stack()


@pytest.mark.parametrize("compute", [written_behind_the_flow, read_by_an_old_flow])
def test_an_array_whose_flow_misses_a_write_stays(compute):
    assert "TensorArrayV3" in raised_ops(built(compute))
