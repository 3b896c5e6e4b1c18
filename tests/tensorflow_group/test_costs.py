"""The FLOPs of a frozen network are those of TensorFlow's profiler, op by op."""

from collections import Counter

import pytest

from graphtool import Graph
from graphtool.inspection import cost

pytestmark = pytest.mark.tensorflow
tf = pytest.importorskip("tensorflow")


def test_flops_agree_with_the_profiler():
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph:
        x = tf.nn.conv2d(v1.placeholder("float32", [2, 16, 16, 3]), tf.ones([3, 3, 3, 4]), 2, "SAME")
        x = tf.nn.depthwise_conv2d(tf.nn.relu(tf.nn.bias_add(x, tf.ones(4))), tf.ones([3, 3, 4, 2]), [1] * 4, "VALID")
        x = tf.nn.avg_pool2d(tf.nn.max_pool2d(x, 2, 1, "SAME"), 3, 3, "VALID")
        x = tf.nn.conv2d_transpose(x, tf.ones([2, 2, 5, 8]), [2, 4, 4, 5], 2)
        mean, variance = tf.nn.moments(x, [1, 2], keepdims=True)
        x = tf.reduce_sum((x - mean) * tf.math.rsqrt(variance + 1), 1)
        tf.argmax(tf.nn.softmax(tf.matmul(tf.reshape(tf.matmul(x, x, transpose_b=True), [2, 16]), tf.ones([16, 3]))), 1)
    options = v1.profiler.ProfileOptionBuilder(v1.profiler.ProfileOptionBuilder.float_operation()).with_empty_output()
    expected, scopes = Counter(), [v1.profiler.profile(graph, cmd="scope", options=options.build())]
    for scope in scopes:  # It grows while it is read.
        scopes += scope.children
        if scope.float_ops:
            expected[graph.get_operation_by_name(scope.name).type] += scope.float_ops
    by_op = cost(Graph.from_graph_def(graph.as_graph_def()))["by_op"]
    assert {op: totals["flops"] for op, totals in by_op.items() if totals["flops"]} == expected
