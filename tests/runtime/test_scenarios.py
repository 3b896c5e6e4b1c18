"""Whole sessions against TensorFlow's, as recorded by `tools/oracle/record_scenarios.py`."""

import base64
import json
import lzma
from pathlib import Path

import numpy as np
import pytest

from graphtool import proto
from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.inference.engine import Inference
from graphtool.runtime.session import Session
from graphtool.tensors.codec import decode_tensor
from graphtool.tensors.shapes import compatible, merge

FAILURES_OF_A_STEP = (
    "op-failed",
    "uninitialized",
    "missing-checkpoint",
    "missing-key",
    "checkpoint-mismatch",
    "damaged-checkpoint",
)
SCENARIOS = [
    pytest.param(scenario, id=f"{path.name.split('.')[0]}-{name}")
    for path in sorted(Path(__file__).with_name("recorded").glob("*.json.xz"))
    for name, scenario in json.loads(lzma.decompress(path.read_bytes())).items()
]


def array(encoded):
    return decode_tensor(proto.TensorProto.FromString(base64.b64decode(encoded)))


def replay(session, step):
    feeds = {name: array(value) for name, value in step["feeds"].items()}
    if step["results"] is None:
        with pytest.raises(GraphError) as refusal:
            session.run(step["fetches"], feeds)
        assert refusal.value.code in FAILURES_OF_A_STEP
        return
    for got, encoded in zip(session.run(step["fetches"], feeds), step["results"], strict=True):
        if encoded is None:
            assert got is None
        elif got.dtype.kind == "f":
            np.testing.assert_allclose(got, array(encoded), rtol=1e-4, atol=1e-5, strict=True)
        else:
            np.testing.assert_array_equal(got, array(encoded), strict=True)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_each_step_gives_tensorflows_results_or_refusal(scenario, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = Session(Graph.from_graph_def(base64.b64decode(scenario["graph"])), allow_io=True)
    for number, step in enumerate(scenario["steps"]):
        try:
            replay(session, step)
        except BaseException as error:
            error.add_note(f"step {number}: {step['fetches']}")
            raise


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_inferred_shapes_admit_the_results_and_are_as_exact_as_tensorflows(scenario):
    graph = Graph.from_graph_def(base64.b64decode(scenario["graph"]))
    inference = Inference(graph)
    for step in scenario["steps"]:
        for name, encoded in zip(step["fetches"], step["results"] or ()):
            if encoded is not None:
                assert compatible(inference.fact(graph.output(name)).dims, array(encoded).shape), name
    for name, static in scenario["static"].items():
        dims = inference.fact(graph.output(name)).dims
        assert merge(dims, tuple(static), name) == dims, name
