"""The fast paths give what the plain path gives, on random graphs and on the cases recorded from TensorFlow."""

import base64

import numpy as np
import pytest

from graphtool import proto
from graphtool.graph.graph import Graph
from graphtool.runtime.fast.eligible import SHAPING_INPUTS
from graphtool.runtime.session import Session
from graphtool.tensors.dtypes import as_dtype
from tests.builders import add, constant, placeholder
from tests.ops.test_recorded import RECORDED, TOLERANCES, arrays
from tests.runtime.fast.random_graphs import RandomGraph
from tests.runtime.test_scenarios import SCENARIOS, replay


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs(seed, backend, replays):
    case = RandomGraph(seed)
    plain, fast = Session(case.graph, fast_paths=False), Session(case.graph)
    for _ in range(4):
        feeds = case.feeds()
        for got, wanted in zip(fast.run(case.fetches, feeds), plain.run(case.fetches, feeds)):
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4, strict=True)
    assert replays


def one_node_region(node, inputs):
    """Return a graph, its feeds and its fetches. A Rank comes first, since a lone step makes no region."""
    graph, feeds = Graph(), {}
    names = [f"input_{slot}" for slot in range(len(inputs))]
    for name, array in zip(names, inputs):
        if name in names[SHAPING_INPUTS[node.op]]:
            constant(graph, name, array)
        else:
            feeds[placeholder(graph, name, dtype=as_dtype(array.dtype)).name] = array
    add(graph, "rank", "Rank", names[0])
    ports = len(graph.add_node("node", node.op, list(map(graph.output, names)), node.attr).signature.output_dtypes)
    return graph, feeds, [*(f"node:{port}" for port in range(ports)), "rank:0"]


@pytest.mark.parametrize("cases", [each for each in RECORDED if each.id.partition("-")[2] in SHAPING_INPUTS])
def test_recorded_ops(cases, backend, replays):
    for case in cases:
        node, inputs = proto.NodeDef.FromString(base64.b64decode(case["node"])), arrays(case["inputs"])
        types = [proto.TensorProto.FromString(base64.b64decode(text)).dtype for text in case["inputs"]]
        if case["outputs"] is None or not arrays(case["outputs"]) or any(as_dtype(t).is_quantized for t in types):
            continue
        graph, feeds, fetches = one_node_region(node, inputs)
        session = Session(graph)
        first, *_, last = (session.run(fetches, feeds) for _ in range(3))
        for got, wanted in zip(last, first):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            if wanted.dtype == np.float32:
                np.testing.assert_allclose(got, wanted, TOLERANCES["float32"], TOLERANCES["float32"])
            else:
                assert str(got.tolist()) == str(wanted.tolist())
    assert replays


@pytest.mark.parametrize("scenario", SCENARIOS[::3])
def test_recorded_sessions(scenario, backend, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = Session(Graph.from_graph_def(base64.b64decode(scenario["graph"])), allow_io=True)
    for step in scenario["steps"]:
        replay(session, step)
