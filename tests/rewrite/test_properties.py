from collections import Counter
from itertools import islice

import numpy as np
import pytest

from graphtool import Graph, Session, extract, optimize, repair
from graphtool.compare.workloads import always_computed
from graphtool.diff.comparing import diff
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.rewrite.optimize import PASSES, optimize_with_report
from graphtool.tensors import dtypes
from graphtool.validate.errors import errors_in
from tests.random_graphs import RandomGraph

SEEDS = range(12)
# What each pass reports, besides the changes of its rules.
OWN_CHANGES = {
    "prune": "pruned",
    "inline-calls": "inlined calls",
    "fold-constants": "folded constants",
    "float32-compute": "computed in float32",
    "raise-control-flow": "raised control flow",
    "drop-unused-variables": "dropped unused variables",
}


@pytest.fixture(scope="module")
def samples():
    made = [RandomGraph(seed, has_dropout=more, has_extras=more) for seed in SEEDS for more in (False, True)]
    assert not any(errors_in(sample.graph) for sample in made)
    return [(sample, sample.results(Session(sample.graph))) for sample in made]


def assert_sound(graph, sample, expected, fed=None):
    saved = Graph.from_graph_def(graph.as_graph_def())
    assert errors_in(saved) == []
    np.testing.assert_allclose(sample.results(Session(saved), fed), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("passes", [*([name] for name in PASSES), ["default"], list(PASSES)], ids="+".join)
def test_passes_keep_graphs_valid_and_results_equal(samples, passes, monkeypatch):
    for name, each in PASSES.items():  # Rules may share a report, and each must be seen to fire.
        rules = tuple(rule._replace(change=f"{rule.change} ({index})") for index, rule in enumerate(each.rules))
        monkeypatch.setitem(PASSES, name, each._replace(rules=rules))
    fired = Counter()
    for sample, expected in samples:
        outcome = optimize_with_report(sample.graph, sample.outputs, passes=passes)
        fired.update(outcome.changes.keys())
        assert_sound(outcome.graph, sample, expected)
    for name in passes if len(passes) == 1 and passes != ["default"] else ():
        for change in [each.change for each in PASSES[name].rules] or [OWN_CHANGES[name]]:
            assert fired[change] >= 2, fired


def inner_feeds(sample):
    """Yield each float or flag that is computed outside loops and branches, with another value than its own."""
    graph, rng = sample.graph, np.random.default_rng(0)
    inference = Inference(graph)
    for tensor in always_computed(ancestors(map(graph.node, sample.fetches))):
        shape = inference.fact(tensor).dims
        if tensor.node.op == "Placeholder" or shape is None or None in shape:
            continue
        if tensor.dtype is dtypes.bool_:
            yield {tensor.name: np.zeros(shape, bool)}
        elif tensor.dtype is dtypes.float32:  # A threshold past 1 keeps a dropout from being random.
            yield {tensor.name: rng.uniform(1.5, 2, shape).astype(np.float32)}


@pytest.mark.parametrize("seed", [3, 8, 14, 16])
def test_a_fed_inner_tensor_keeps_its_effect(seed):
    sample = RandomGraph(seed, has_dropout=True)
    session, feeds = Session(sample.graph, fast_paths=False), list(inner_feeds(sample))
    assert feeds
    for fed in feeds:
        small = optimize(sample.graph, sample.outputs, inputs=list(fed), passes=["default", "nchw-to-nhwc"])
        assert_sound(small, sample, sample.results(session, fed), fed)


def rewritten_feeds(sample, name):
    """Return the inner feeds of the nodes that a pass removes or changes, and of those that it reads through them."""
    after = optimize(sample.graph, sample.outputs, passes=[name])
    changed = [node for node in sample.graph if node.name not in after or after[node.name].op != node.op]
    near = {*changed, *(source for node in changed for source in node.sources())}
    near -= {node.inputs[0].node for node in changed if node.op == "Assert"}  # The original would fail.
    return [fed for fed in inner_feeds(sample) if sample.graph.node(*fed) in near]


@pytest.mark.parametrize("name", [name for name in PASSES if name not in ("prune", "drop-unused-variables")])
def test_each_pass_respects_a_feed_inside_what_it_rewrites(samples, name):
    trials = ((sample, fed) for sample, _ in samples for fed in rewritten_feeds(sample, name))
    tried = fired = 0
    for sample, fed in islice(trials, 12):
        outcome = optimize_with_report(sample.graph, sample.outputs, inputs=list(fed), passes=[name])
        assert_sound(outcome.graph, sample, sample.results(Session(sample.graph, fast_paths=False), fed), fed)
        tried, fired = tried + 1, fired + bool(outcome.changes)
    assert tried and fired


def test_optimizing_twice_changes_nothing_more(samples):
    for sample, _ in samples:
        once = optimize_with_report(sample.graph, sample.outputs).graph
        assert optimize_with_report(once, sample.outputs).changes == {}


def test_extract_keeps_results(samples):
    for sample, expected in samples:
        assert_sound(extract(sample.graph, sample.outputs), sample, expected)


def test_repair_leaves_sound_graphs_alone(samples):
    for sample, _ in samples:
        assert diff(sample.graph, repair(sample.graph)) == []
