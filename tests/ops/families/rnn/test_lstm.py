import numpy as np
import pytest

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from tests.ops.node_harness import assert_close, noise, run_op, shapes_of

INPUTS = [noise(*shape) for shape in ((4, 2, 5), (2, 3), (2, 3), (8, 12), (3,), (3,), (3,), (12,))]


@pytest.mark.parametrize("steps", [0, 2])
def test_steps_past_the_limit_are_zero(steps):
    for whole, cut in zip(run_op("BlockLSTM", np.int64(4), *INPUTS), run_op("BlockLSTM", np.int64(steps), *INPUTS)):
        assert_close(cut[:steps], whole[:steps])
        assert not cut[steps:].any()


@pytest.mark.parametrize("steps", [-1, 5])
def test_a_limit_outside_the_sequence_is_refused(steps):
    with pytest.raises(OpError, match="seq_len_max must be from 0 to the 4 steps"):
        run_op("BlockLSTM", np.int64(steps), *INPUTS)


def test_a_bidirectional_cudnn_layer_doubles_the_units():
    state = Fact((2, 8, 16))
    shapes = shapes_of("CudnnRNN", Fact((None, 8, 5)), state, state, Fact(), direction="bidirectional")
    assert shapes == [(None, 8, 32), (2, 8, 16), (2, 8, 16), None]
