"""The differences in ops that docs/differences.md lists are still as it says."""

import numpy as np
import pytest

pytestmark = pytest.mark.tensorflow
tf = pytest.importorskip("tensorflow")

from graphtool import Graph  # noqa: E402
from tools.differential.sides import Refusal, our_results, tf_results  # noqa: E402

ops = tf.raw_ops
MATRIX = np.diag(np.float32([3, -1, 2]))
IMAGE, TAPS = np.ones((1, 5, 5, 1), np.float32), np.ones((2, 2, 1, 1), np.float32)
WINDOW = {"strides": [1] * 4, "padding": "VALID"}
DILATED = {**WINDOW, "dilations": [1, 2, 2, 1]}


def answers(build):
    """Return TensorFlow's result and ours; None for a refusal."""
    with tf.Graph().as_default() as graph:
        request = [build().name], {}, []
    both = tf_results(graph, *request), our_results(Graph.from_graph_def(graph.as_graph_def()), *request)
    return [None if isinstance(results, Refusal) else results[0] for results in both]


def unknown(value):
    return tf.compat.v1.placeholder_with_default(value, None)


def dequantized(levels, high):
    return ops.Dequantize(input=tf.bitcast(levels, f"q{levels.dtype}"), min_range=0.0, max_range=high, mode="SCALED")


@pytest.fixture(scope="module")
def jpeg():
    return tf.io.encode_jpeg(np.random.default_rng(0).integers(0, 255, (32, 32, 3), np.uint8)).numpy()


@pytest.mark.parametrize(
    ("build", "theirs", "ours"),
    [
        (lambda: tf.shape(unknown(ops.Svd(input=MATRIX, compute_uv=False).u)), [], [0]),
        (lambda: tf.shape(unknown(ops.Eig(input=MATRIX, Tout=tf.complex64, compute_v=False).v)), [], [0]),
        (lambda: tf.shape(unknown(ops.SelfAdjointEigV2(input=MATRIX, compute_v=False).v)), [], [0]),
        (lambda: ops.Eig(input=MATRIX, Tout=tf.complex64).e, [3, -1, 2], [-1, 2, 3]),
        (lambda: tf.pow([-np.inf], 0.5), [np.inf], [np.nan]),
        (lambda: dequantized(np.uint8([255]), 255 * 2.0**-130), [0], [255 * 2.0**-130]),
        (lambda: dequantized(np.int32([2**31 - 1]), 1.0), [-1], [1]),
        (lambda: ops.TopKV2(input=[3, 1, 9, 7], k=3, sorted=False).values, [3, 7, 9], [9, 7, 3]),
        (lambda: ops.BesselY1(x=0.0), np.nan, -np.inf),
        (
            lambda: ops.TridiagonalSolve(
                diagonals=[[1.0, 0], [0, 0], [0, 1]], rhs=[[1.0], [2]], partial_pivoting=False
            ),
            [[np.nan], [np.nan]],
            [[2], [1]],
        ),
    ],
)
def test_results_differ(build, theirs, ours):
    for actual, expected in zip(answers(build), (theirs, ours)):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    "build",
    [
        lambda: tf.random.stateless_binomial([8], [1, 2], 20.0, 0.5),
        lambda: tf.random.stateless_parameterized_truncated_normal([8], [1, 2]),
        lambda: ops.ParameterizedTruncatedNormal(
            shape=[1, 8], means=0.0, stdevs=1.0, minvals=-1.0, maxvals=1.0, seed=1
        ),
    ],
)
def test_draws_differ(build):
    theirs, ours = answers(build)
    assert theirs.shape == ours.shape
    assert not np.allclose(theirs, ours)


@pytest.mark.parametrize(
    "build",
    [
        lambda: ops.SplitV(value=MATRIX, size_splits=unknown([-1]), axis=0, num_split=1)[0],
        lambda: ops.QuantizeAndDequantizeV4(
            input=MATRIX, input_min=[-1.0] * 3, input_max=[1.0] * 3, range_given=True, axis=1
        ),
        lambda: ops.DepthwiseConv2dNative(input=IMAGE, filter=TAPS, **DILATED),
        lambda: tf.nn.conv3d(IMAGE[:, None], TAPS[None], [1] * 5, "VALID", dilations=[1, 1, 2, 2, 1]),
        lambda: ops.Conv2DBackpropInput(input_sizes=IMAGE.shape, filter=TAPS, out_backprop=IMAGE[:, :3, :3], **DILATED),
        lambda: ops.Conv2DBackpropFilter(
            input=IMAGE, filter_sizes=TAPS.shape, out_backprop=IMAGE[:, :3, :3], **DILATED
        ),
        lambda: ops.Conv2D(input=IMAGE.reshape(1, 1, 5, 5), filter=TAPS, data_format="NCHW", **WINDOW),
    ],
)
def test_only_graphtool_runs_it(build):
    theirs, ours = answers(build)
    if theirs is not None and ours is not None and np.allclose(theirs, ours):
        pytest.skip("with oneDNN, TensorFlow runs it too")
    assert theirs is None
    assert ours is not None


@pytest.mark.parametrize(
    "build",
    [
        lambda _jpeg: tf.io.read_file(__file__),
        lambda _jpeg: tf.compat.v1.py_func(lambda: np.float32(1), [], tf.float32),
        lambda jpeg: tf.io.decode_jpeg(jpeg[:-300], try_recover_truncated=True, acceptable_fraction=0.1),
    ],
)
def test_only_tensorflow_runs_it(build, jpeg):
    theirs, ours = answers(lambda: build(jpeg))
    assert theirs is not None
    assert ours is None


def test_accurate_jpeg_decoding_always_upscales_smoothly(jpeg):
    smooth, blocky = (
        answers(lambda fancy=fancy: tf.io.decode_jpeg(jpeg, fancy_upscaling=fancy, dct_method="INTEGER_ACCURATE"))
        for fancy in (True, False)
    )
    np.testing.assert_array_equal(blocky[1], smooth[0])
    assert not np.array_equal(*blocky)
