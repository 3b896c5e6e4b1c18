"""TF1 training graphs. Each has the feeds `x` and `labels`, the tensors `logits` and `loss`, and the op `train`."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from tf_keras.api._v1.keras.__internal__.legacy import layers, rnn_cell

from tools.differential.sides import tf_session, v1

STEPS = 5
_BATCH, _CLASSES = 8, 3


def training_flag():
    return v1.placeholder_with_default(False, (), name="is_training")


def perceptron(x):
    hidden = layers.dropout(layers.dense(x, 16, tf.nn.relu), 0.25, training=training_flag())
    return layers.dense(hidden, _CLASSES)


def convolutional(x):
    x = layers.batch_normalization(layers.conv2d(x, 4, 3, use_bias=False), momentum=0.5, training=training_flag())
    x = layers.separable_conv2d(layers.max_pooling2d(tf.nn.relu(x), 2, 2), 4, 2, padding="same", activation=tf.nn.elu)
    return layers.dense(layers.flatten(layers.average_pooling2d(x, 2, 1)), _CLASSES)


def recurrent(x):
    embedded = tf.nn.embedding_lookup(v1.get_variable("embeddings", (10, 4)), x)
    cell = rnn_cell.MultiRNNCell([rnn_cell.LSTMCell(5), rnn_cell.GRUCell(4)])
    _, states = v1.nn.dynamic_rnn(cell, embedded, tf.math.count_nonzero(x, 1), dtype=tf.float32)
    return layers.dense(states[-1], _CLASSES)


def decaying_momentum():
    return v1.train.MomentumOptimizer(v1.train.exponential_decay(0.2, v1.train.get_global_step(), 2, 0.5), 0.9)


# The network, its input's dtype and shape, its optimizer, and whether it has resource variables and v2 control flow.
TRAINED = {
    "perceptron-tf1": (perceptron, "float32", (6,), lambda: v1.train.AdamOptimizer(0.05, epsilon=1e-4), False),
    "convolutional-tf1": (convolutional, "float32", (8, 8, 2), decaying_momentum, False),
    "convolutional-resources": (convolutional, "float32", (8, 8, 2), lambda: v1.train.RMSPropOptimizer(0.05), True),
    "recurrent-tf1": (recurrent, "int32", (5,), lambda: v1.train.AdagradOptimizer(0.3), False),
    "recurrent-resources": (recurrent, "int32", (5,), lambda: v1.train.AdamOptimizer(0.05, epsilon=1e-4), True),
}


def export_trained(name: str, folder: Path) -> None:
    """Write `start.meta` with its checkpoint, and the SavedModel `model` after some steps of training.

    `training.npz` has a step's feeds, and `trained.npz` the loss at each step and the variables at the end.
    """
    network, dtype, shape, make_optimizer, is_modern = TRAINED[name]
    folder.mkdir(parents=True, exist_ok=True)
    (v1.enable_control_flow_v2 if is_modern else v1.disable_control_flow_v2)()
    rng = np.random.default_rng(0)
    batch = rng.uniform(0, 10 if dtype == "int32" else 2, (_BATCH, *shape)).astype(dtype)
    with tf.Graph().as_default() as graph, v1.variable_scope("", use_resource=is_modern):
        v1.set_random_seed(0)
        x, labels = v1.placeholder(dtype, (None, *shape), "x"), v1.placeholder(tf.int32, [None], "labels")
        logits, step = tf.identity(network(x), "logits"), v1.train.create_global_step()
        loss = tf.identity(v1.losses.sparse_softmax_cross_entropy(labels, logits), "loss")
        optimizer, weights = make_optimizer(), v1.trainable_variables()
        gradients, _ = tf.clip_by_global_norm(tf.gradients(loss, weights), 5.0)
        with tf.control_dependencies([loss, *v1.get_collection(v1.GraphKeys.UPDATE_OPS)]):
            tf.group(optimizer.apply_gradients(zip(gradients, weights), step), name="train")
        feeds = {"x:0": batch, "labels:0": rng.integers(0, _CLASSES, _BATCH, np.int32)}
        feeds |= {"is_training:0": np.True_} if network is not recurrent else {}
        with tf_session(graph) as session:
            session.run(v1.global_variables_initializer())
            v1.train.Saver().save(session, str(folder / "start"), write_state=False)
            losses = [session.run([loss, "train"], feeds)[0] for _ in range(STEPS)]
            reads = {read.name: read for read in map(graph.as_graph_element, v1.global_variables())}
            np.savez(folder / "trained.npz", losses=losses, **session.run(reads))
            v1.saved_model.simple_save(session, str(folder / "model"), {"x": x}, {"logits": logits})
            np.savez(folder / "training.npz", **feeds)
            np.savez(folder / "feeds.npz", x=batch)
            np.savez(folder / "expected.npz", logits=session.run(logits, {x: batch}))
    v1.enable_control_flow_v2()
