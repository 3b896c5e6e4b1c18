import numpy as np
import pytest

from graphtool import Graph, Session, extract, repair
from graphtool.diff.comparing import diff
from graphtool.rewrite.optimize import PASSES, optimize_with_report
from graphtool.rewrite.outcome import errors_in
from tests.random_graphs import RandomGraph

SEEDS = range(12)
# The graphs have nothing for these to find, which they must leave at that.
IDLE = {"drop-training-flags", "drop-dropout", "drop-asserts", "float16-weights"}


@pytest.fixture(scope="module")
def samples():
    made = [RandomGraph(seed) for seed in SEEDS]
    assert not any(errors_in(sample.graph) for sample in made)
    return [(sample, sample.results(Session(sample.graph))) for sample in made]


def assert_sound(graph, sample, expected):
    saved = Graph.from_graph_def(graph.as_graph_def())
    assert errors_in(saved) == []
    np.testing.assert_allclose(sample.results(Session(saved)), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("passes", [*([name] for name in PASSES), ["default"], list(PASSES)], ids="+".join)
def test_passes_keep_graphs_valid_and_results_equal(samples, passes):
    fired = 0
    for sample, expected in samples:
        outcome = optimize_with_report(sample.graph, sample.outputs, passes=passes)
        fired += bool(outcome.changes)
        assert_sound(outcome.graph, sample, expected)
    assert fired == 0 if IDLE.issuperset(passes) else fired >= 3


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
