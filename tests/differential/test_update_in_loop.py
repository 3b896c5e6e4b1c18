"""An update in a v1 loop's body comes before whatever waits for the loop, though only the closing edge says so."""

import numpy as np
import pytest

from graphtool import Graph, GraphError, Session
from graphtool.checkpoint.writer import write_checkpoint
from graphtool.rewrite.freezing.freeze import freeze
from tests.builders import add, constant, counting_loop


def test_a_read_after_the_loop_is_not_frozen_but_one_beside_it_is(tmp_path):
    graph = Graph()
    add(graph, "total", "VarHandleOp", dtype="float32", shape=(), shared_name="total")
    for name, value in {"start": 0.0, "limit": 2.0, "step": 1.0}.items():
        constant(graph, name, value)
    counting_loop(graph, "loop", "start", "limit", "step")
    add(graph, "inside", "Enter", "total", frame_name="loop", is_constant=True)
    update = add(graph, "update", "AssignAddVariableOp", "inside", "loop/switch:1", dtype="float32")
    graph.update_node(graph["loop/add"], control_inputs=[update])
    add(graph, "after", "ReadVariableOp", "total", "^loop/exit", dtype="float32")
    add(graph, "beside", "ReadVariableOp", "total", dtype="float32")
    add(graph, "sum", "AddV2", "beside", "loop/exit")
    checkpoint = write_checkpoint(tmp_path / "model", {"total": np.float32(5)})

    with pytest.raises(GraphError, match="read 'total' after an update"):
        freeze(graph, ["after"], checkpoint=checkpoint)
    assert Session(freeze(graph, ["sum"], checkpoint=checkpoint)).run("sum:0") == 7
