"""The fused ops as TensorFlow's optimizer really writes them."""

import numpy as np
import pytest

from graphtool import proto
from graphtool.opdefs.registry import find_op
from graphtool.ops.binding import bind_kernel
from graphtool.ops.registry import find_kernel
from tests.ops.node_harness import assert_close, noise

pytestmark = pytest.mark.tensorflow
tf = pytest.importorskip("tensorflow")

STATISTICS = list(np.abs(noise(4, 3)))
LAYERS = {
    "convolution": ((1, 5, 5, 2), lambda x: tf.nn.bias_add(tf.nn.conv2d(x, noise(3, 3, 2, 3), 2, "SAME"), noise(3))),
    "product": ((2, 4), lambda x: tf.nn.bias_add(tf.matmul(x, noise(4, 3)), noise(3))),
    "normalized": (
        (1, 5, 5, 2),
        lambda x: tf.raw_ops.FusedBatchNorm(
            x=tf.nn.conv2d(x, noise(3, 3, 2, 3), 1, "VALID"),
            **dict(zip(("scale", "offset", "mean", "variance"), STATISTICS)),
            is_training=False,
        )[0],
    ),
}


def optimized(graph, output):
    from tensorflow.python.grappler import tf_optimizer

    graph.add_to_collection("train_op", output)
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.optimizers.append("remap")
    config.graph_options.rewrite_options.min_graph_nodes = -1
    with graph.as_default():
        return tf_optimizer.OptimizeGraph(config, tf.compat.v1.train.export_meta_graph())


@pytest.mark.parametrize("activation", ["relu", "relu6", "elu", "leaky_relu"])
@pytest.mark.parametrize("layer", LAYERS)
def test_a_fused_node_gives_what_its_parts_gave(layer, activation):
    shape, build = LAYERS[layer]
    with tf.Graph().as_default() as graph, tf.device("/cpu:0"):
        x = tf.compat.v1.placeholder("float32", shape)
        y = getattr(tf.nn, activation)(build(x))
    (fused,) = [node for node in optimized(graph, y).node if node.op.startswith("_Fused")]
    with tf.compat.v1.Session(graph=graph) as session:
        wanted, *inputs = session.run([f"{name}:0" for name in (fused.name, *fused.input)], {x: noise(*shape)})
    spec = find_op(fused.op)
    attrs = spec.with_defaults(spec.make_attrs(proto.NodeDef.FromString(fused.SerializeToString()).attr))
    assert_close(bind_kernel(find_kernel(fused.op), spec.signature(attrs))(*inputs)[0], wanted)
