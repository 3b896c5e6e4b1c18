"""Every op that runs is held to an answer of TensorFlow's, in a recorded case or scenario."""

import base64

from graphtool.graph.calls import functions_under
from graphtool.graph.graph import Graph
from graphtool.graph.traversal import ancestors
from graphtool.opdefs.registry import bundled_ops
from graphtool.runtime.kernels import can_run
from tests.ops.test_recorded import RECORDED
from tests.runtime.test_scenarios import SCENARIOS

CANNOT_BE_RECORDED = {
    "TensorFlow has a kernel only for a GPU": ["MaxPoolGradGradWithArgmax", "_FusedBatchNormEx"],
    "TensorFlow has a kernel only in oneDNN": ["_FusedConv3D", "_FusedDepthwiseConv2dNative"],
    "TensorFlow has no kernel": ["QuantizedReluX"],
    "TensorFlow's kernel asks for an input that the op lacks": ["MutableDenseHashTable"],
}


def ops_that_ran(scenario):
    graph = Graph.from_graph_def(base64.b64decode(scenario["graph"]))
    fetches = [name for step in scenario["steps"] if step["results"] is not None for name in step["fetches"]]
    nodes = list(ancestors([graph.node(name.partition(":")[0]) for name in fetches]))
    inner = [node for name in functions_under(nodes, graph) for node in graph.library[name].body]
    return {node.op for node in (*nodes, *inner)}


def test_every_running_op_has_a_recorded_result():
    in_cases = {each.id.partition("-")[2] for each in RECORDED if any(c["outputs"] is not None for c in each.values[0])}
    in_scenarios = {op for each in SCENARIOS for op in ops_that_ran(each.values[0])}
    running = {op for name in ("current", "retired") for op in bundled_ops(name) if can_run(op)}
    assert sorted(running - in_cases - in_scenarios) == sorted(op for ops in CANNOT_BE_RECORDED.values() for op in ops)
