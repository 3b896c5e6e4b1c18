import numpy as np
import pytest

import graphtool
from graphtool import TensorSpec
from graphtool.diagnostics import GraphError
from graphtool.inspection import summarize


@pytest.fixture
def folder(tmp_path):
    """A SavedModel without signatures."""
    root = graphtool.Module()
    root.w, root.inner = graphtool.Variable([1.0, 2.0]), graphtool.Module()
    root.scale = graphtool.function(lambda x: x * root.w, input_signature=[TensorSpec([None, 2], "float32")])
    root.inner.both = graphtool.function(
        lambda a, b: {"sum": a + b, "less": a - b}, input_signature=[TensorSpec([], "float32")] * 2
    )
    graphtool.saved_model.save(root, tmp_path / "model", signatures={})
    return tmp_path / "model"


def test_the_functions_are_listed_and_the_saver_is_no_output(folder):
    summary = summarize(graphtool.load(folder))
    assert (summary["outputs"], list(summary["object_functions"])) == ([], ["scale", "inner.both"])
    assert summary["object_functions"]["scale"]["inputs"] == {"x": {"dtype": "float32", "shape": [None, 2]}}


def test_a_function_runs_by_its_name_and_leaves_the_graph_alone(folder):
    graph = graphtool.load(folder)
    size = len(graph)
    assert graphtool.run(graph, {"x": [[3, 4]]}, signature="scale")["output_0"].tolist() == [[3, 8]]
    assert graphtool.run(graph, {"a": 5, "b": 3}, signature="inner.both") == {"less": 2, "sum": 8}
    assert len(graph) == size


@pytest.mark.parametrize("signature", [None, "scael"])
def test_without_a_right_name_the_choices_are_given(folder, signature):
    with pytest.raises(GraphError, match=r"'scale', 'inner\.both'"):
        graphtool.run(graphtool.load(folder), signature=signature)


def test_the_commands_take_a_function(cli, folder):
    assert "inner.both" in cli("inspect", str(folder)).stdout
    cli("run", str(folder), "--signature", "scale", "--random-feeds")
    cli("convert", str(folder), "--signature", "scale", "-o", "served")
    cli("validate", "served", "--strict")
    assert np.array_equal(graphtool.run(graphtool.load("served"), {"x": [[3, 4]]})["output_0"], [[3, 8]])
