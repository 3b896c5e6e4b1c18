import numpy as np
import pytest

import graphtool
from tests.builders import add
from tests.export.harness import exported_ops, one_op


@pytest.mark.parametrize("length", [2, 7, 400, 512])
def test_the_parts_of_a_spectrum_agree_for_longer_signals_and_none(length):
    graph, _ = one_op("RFFT", ("x", (None, 2, None)), np.int32([length]))
    parts = [add(graph, op, op, "y").outputs[0] for op in ("ComplexAbs", "Real", "Imag")]
    signals = np.random.default_rng(0).normal(size=(3, 2, length + 5)).astype(np.float32)
    exported_ops(graph, parts, {"x": signals}, {"x": signals[..., :length]}, {"x": signals[:0]})


def test_a_spectrum_that_is_read_otherwise_is_refused():
    graph, _ = one_op("RFFT", ("x", (8,)), np.int32([8]))
    add(graph, "phase", "Angle", "y")
    with pytest.raises(graphtool.GraphError, match="RFFT"):
        graphtool.to_onnx(graph)
