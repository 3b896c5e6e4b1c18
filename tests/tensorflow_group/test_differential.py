"""A short run of the differential tool, and proof that it sees a fault and shrinks it."""

import numpy as np
import pytest

pytestmark = pytest.mark.tensorflow
tf = pytest.importorskip("tensorflow")

from graphtool.ops import registry  # noqa: E402
from tools.differential.graphs import make_sample  # noqa: E402
from tools.differential.trials import shrink, try_graph  # noqa: E402


@pytest.fixture(autouse=True)
def modern_control_flow_afterwards():
    yield
    tf.compat.v1.enable_control_flow_v2()


@pytest.mark.parametrize("seed", range(1000, 1004))
def test_no_difference_is_unexplained(seed):
    outcomes = try_graph(seed, ())
    assert len(outcomes) > 50
    assert [outcome for outcome in outcomes if outcome.detail] == []


def test_a_wrong_kernel_is_found_and_shrunk(monkeypatch, tmp_path):
    registry.find_kernel("Tile")
    monkeypatch.setattr(registry.find_record("Tile"), "kernel", lambda x, multiples: np.tile(x, multiples + 1))
    seed = next(seed for seed in range(100) if any("/Tile:" in tensor.name for tensor in make_sample(seed).tensors))
    found = next(outcome for outcome in try_graph(seed, ["run"]) if outcome.detail)
    shrunk, nodes = shrink(found, tmp_path)
    assert shrunk.verdict == found.verdict
    assert nodes < len(make_sample(seed).graph_def.node) / 2
    assert 'op: "Tile"' in (tmp_path / "graph.pbtxt").read_text()
