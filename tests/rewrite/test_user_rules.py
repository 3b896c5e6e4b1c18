import runpy
from pathlib import Path

import pytest

import graphtool as gt
from graphtool.inspection import find_nodes
from graphtool.rewrite import Become, Forward, as_op, pattern_rule, rule
from tests.builders import add, placeholder
from tests.layered_model import layered_model

SAMPLE = Path(__file__).parents[2] / "samples/plugins/replace_relu6.py"


@pattern_rule("clipped", "Relu(*)")
def clip(match, walk):
    return as_op(match.root, "Relu6")


@rule("doubled", "Relu")
def double(node, walk):
    relu = walk.add(node, "inner", "Relu", node.inputs, {"T": gt.float32})
    return Become("AddV2", [relu, relu], {"T": gt.float32})


def scores(model):
    return gt.run(model, {"pixels": [5, -1]})["scores"].tolist()


def test_a_rule_reaches_functions_and_the_saved_model_serves_it(tmp_path):
    gt.save(layered_model(), tmp_path / "old")
    model = gt.load(tmp_path / "old")
    gt.save(gt.rewrite(model, [clip]), tmp_path / "new")
    assert (scores(model), scores(gt.load(tmp_path / "new"))) == ([-10, -3], [-6, -3])


@pytest.mark.parametrize("passes", [[double], [double, "default"], ["default", double]])
def test_optimize_runs_a_rule_once_though_its_result_matches_again(passes):
    assert scores(gt.optimize(layered_model(), passes=passes)) == [-20, -6]


def test_the_sample_replaces_every_relu6(tmp_path):
    gt.save(gt.rewrite(layered_model(), clip), tmp_path / "old")
    runpy.run_path(str(SAMPLE))["main"](tmp_path / "old", tmp_path / "new")
    old, new = gt.load(tmp_path / "old"), gt.load(tmp_path / "new")
    assert find_nodes(old, ops="Relu6") and not find_nodes(new, ops="Relu6")
    assert scores(new) == [-6, -3]


def test_a_kept_node_is_not_matched_through():
    @pattern_rule("cancelled", "Neg(Neg(x=*))")
    def cancel(match, walk):
        return Forward([match.captures["x"]], match.waits)

    graph = gt.Graph()
    placeholder(graph, "x")
    add(graph, "minus", "Neg", "x")
    add(graph, "y", "Neg", "minus")
    assert [node.op for node in gt.rewrite(graph, cancel)] == ["Placeholder", "Identity"]
    assert "minus" in gt.rewrite(graph, cancel, keep="minus")


@pytest.mark.parametrize(
    ("propose", "words"),
    [
        (lambda node, walk: 1 / 0, r"test_user_rules.py:\d+ with ZeroDivisionError"),
        (lambda node, walk: node.inputs[0], "but a rule returns None"),
        (lambda node, walk: Forward(node.inputs[0]), "a list of Outputs"),
        (lambda node, walk: Forward(node.outputs), "depends on itself"),
        (lambda node, walk: Forward(placeholder(gt.Graph(), "other").outputs), "of another graph"),
        (lambda node, walk: as_op(node, "Reluu"), "not registered"),
        (lambda node, walk: as_op(node, "AddV2"), r"takes \(float32, float32\)"),
        (lambda node, walk: as_op(node, "LeakyRelu", alpah=0.1), "'alpah', but LeakyRelu has only 'alpha'"),
        (lambda node, walk: as_op(node, "IsNan"), r"\(bool\) in place of \(float32\)"),
        (lambda node, walk: as_op(node, "Relu6" if node.op == "Relu" else "Relu"), "keeps changing"),
    ],
)
def test_a_bad_rule_is_named_and_changes_nothing(propose, words):
    model = layered_model()
    before = model.as_graph_def()
    with pytest.raises(gt.UsageError, match=f"net/hidden/Relu.*the rule 'mine' .*{words}"):
        gt.rewrite(model, rule("mine", {"Relu", "Relu6"})(propose))
    assert model.as_graph_def() == before


def test_a_rule_that_spoils_the_graph_is_named():
    graph = gt.Graph()
    placeholder(graph, "x", (2,))
    add(graph, "relu", "Relu", "x")
    add(graph, "y", "AddV2", "relu", "x")
    widen = rule("mine", {"Relu"})(lambda node, walk: Forward([walk.constant(node, "c", [1, 2, 3], gt.float32)]))
    with pytest.raises(gt.GraphError, match="the rules that changed the graph: 'mine'"):
        gt.rewrite(graph, widen)


@pytest.mark.parametrize(("given", "words"), [(scores, "'scores' is no rule"), (rule("x", {"Reluu"})(scores), "Reluu")])
def test_what_is_no_rule_is_refused(given, words):
    with pytest.raises(gt.UsageError, match=words):
        gt.optimize(layered_model(), passes=[given])
