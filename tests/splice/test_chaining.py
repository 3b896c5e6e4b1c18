import json
from pathlib import Path

import numpy as np
import pytest

import graphtool
from graphtool import Graph, GraphError, chain, load
from tests.builders import add, placeholder
from tests.whole_models import X, dense_answer, dense_model, served, word_model, written

pytestmark = pytest.mark.usefixtures("cli")


def mixer(dtype="float32", shape=(None, 2)):
    graph = Graph()
    placeholder(graph, "left", shape, dtype)
    placeholder(graph, "right", shape, dtype)
    add(graph, "mix", "Sub", "left", "right", T=dtype)
    return graph


def test_the_only_output_feeds_the_only_input():
    models = [dense_model("a", 3), dense_model("b", 5), load("a")]
    result = chain(models)
    for model in (result, written(result)):
        np.testing.assert_array_equal(served(model, x=X)["y"], dense_answer(dense_answer(dense_answer(X, 3), 5), 3))
    assert [name for name, _ in graphtool.list_variables("out") if "spare" in name] == []


def test_equal_keys_connect_and_the_other_inputs_stay_open():
    model = written(chain([dense_model("a", 3, out="left"), mixer()], keep=["left"]))
    results = served(model, x=X, right=X)
    np.testing.assert_array_equal(results["left"], dense_answer(X, 3))
    np.testing.assert_array_equal(results["mix"], dense_answer(X, 3) - X)


def test_a_map_may_name_an_earlier_input():
    model = written(chain([dense_model("a", 3), mixer()], {"right": "y", "left": "x"}))
    np.testing.assert_array_equal(served(model, x=X)["mix"], X - dense_answer(X, 3))


def test_an_open_input_whose_key_is_taken_gets_a_suffix():
    assert list(
        chain([mixer(), mixer()], {"left": "mix"}).meta.signature_def["serving_default"].inputs.keys()
        - {"left", "right"}
    ) == ["right_1"]


def test_a_table_is_filled_in_the_chain():
    model = written(chain([word_model("a", ["p", "q"]), mixer("int64", (None,))], {"left": "index"}))
    assert served(model, word=["q"], right=[10])["mix"].tolist() == [-9]


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        (mixer(), {}, "a gives 'y', and model_2 takes 'left', 'right'"),
        (mixer("int32"), {"input_map": {"left": "y"}}, r"'y' of a \(float32 \[\?,2\]\).*'left' of model_2 \(int32"),
        (mixer(shape=(None, 7)), {"input_map": {"left": "y"}}, r"\[\?,2\].*\[\?,7\]"),
        (mixer(), {"input_map": {"left": "why"}}, "no earlier model has the key 'why'"),
        (mixer(), {"input_map": {"left": "y", "rihgt": "y"}}, "no model has the input 'rihgt'"),
        (mixer(), {"input_map": {"left": "y"}, "keep": ["z"]}, "no output 'z' to keep"),
    ],
)
def test_a_joint_that_does_not_fit_names_both_sides(second, options, message):
    with pytest.raises(GraphError, match=message):
        chain([dense_model("a", 3), second], **options)


def test_the_command_reports_the_joints_and_writes_nothing_if_it_fails(cli):
    dense_model("a", 3)
    word_model("words", ["p"])
    document = json.loads(cli("chain", "a", "a", "-o", "out", "--json").stdout)
    assert [(joint["output"]["key"], joint["input"]["key"]) for joint in document["joints"]] == [("y", "x")]
    assert "string" in cli("chain", "a", "words", "-o", "bad", status=1).stderr
    cli("chain", "a", "-o", "bad", status=2)
    assert not Path("bad").exists()
