import numpy as np
import pytest

from graphtool.diagnostics import OpError
from tests.ops.node_harness import assert_close, noise, run_op

X = noise(2, 4, 4, 3)
WINDOW = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1], "padding": "VALID"}


def test_second_gradient_reads_where_the_maxima_were():
    pooled, argmax = run_op("MaxPoolWithArgmax", X, **WINDOW)
    assert_close(run_op("MaxPoolGradGradWithArgmax", X, -X, argmax, Targmax="int64", **WINDOW), -pooled)


@pytest.mark.parametrize("index", [-1, X.size])
def test_an_argmax_outside_the_input_is_refused(index):
    with pytest.raises(OpError, match="argmax must point into the input"):
        run_op("MaxPoolGradWithArgmax", X, noise(2, 2, 2, 3), np.full((2, 2, 2, 3), index), Targmax="int64", **WINDOW)
