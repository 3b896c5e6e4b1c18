from graphtool import Output
from graphtool.model.inlining import inline_calls
from graphtool.model.object_graph.fingerprints import Fingerprints
from graphtool.model.signatures import signature_tensors
from tests import hostile_files
from tests.stored_models import load_model


def computed(graph):
    return Fingerprints(graph).of(signature_tensors(graph, "outputs"))


def test_inlining_changes_no_fingerprint():
    model = load_model("lookup")
    before = computed(model)
    assert inline_calls(model)
    assert computed(model) == before
    assert len(set(before.results)) == len(before.results)


def test_a_lost_update_shows_in_the_effects():
    model = load_model("flow")
    inline_calls(model, lambda call: call.graph is not model)
    before = computed(model)
    update = next(node for node in model if node.op == "AssignAddVariableOp")
    model.update_node(update, op="NoOp", inputs=[], attrs={})
    assert computed(model).results == before.results
    assert computed(model).effects < before.effects


def test_calls_that_branch_or_recurse_are_not_followed_for_ever():
    graphs = [make() for make in (hostile_files.branching_calls, hostile_files.self_call)]
    assert len({Fingerprints(graph).of([Output(graph["y"])]) for graph in graphs}) == 2
