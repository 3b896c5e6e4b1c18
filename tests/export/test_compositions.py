"""Random compositions give in ONNX Runtime what they give in the executor."""

import numpy as np
import pytest

import graphtool
from graphtool import GraphError, Session
from graphtool.graph.calls import functions_under
from graphtool.graph.traversal import ancestors
from tests.export.compositions import PLAIN_AND_ODD_FEEDS, Composition, assert_same
from tests.export.harness import run_onnx


def ranks_values(case):
    """The manual lists what these do with a NaN as a difference."""
    nodes = list(ancestors(map(case.graph.node, case.fetches)))
    nodes += [node for name in functions_under(nodes, case.graph) for node in case.graph.library[name].body]
    return any(node.op in ("MaxPool", "TopKV2") for node in nodes)


@pytest.mark.parametrize("seed", range(30))
def test_an_export_agrees_with_the_executor(seed):
    case = Composition(seed)
    outputs = {f"y{index}": name for index, name in enumerate(case.fetches)}
    exported = graphtool.to_onnx(case.graph, outputs=outputs, opset=(20, 23, 18)[seed % 3])
    session, compared = Session(case.graph, fast_paths=False), 0
    for kind in PLAIN_AND_ODD_FEEDS:
        feeds = case.feeds(**kind)
        try:
            wanted = session.run(outputs, feeds)
        except GraphError:  # The new sizes do not fit.
            continue
        if not (np.isnan(kind.get("odd", 0)).any() and ranks_values(case)):
            got = run_onnx(exported.model, {name: feeds[name] for name in exported.inputs})
            assert_same([got[key] for key in outputs], wanted.values())
            compared += 1
    assert compared
