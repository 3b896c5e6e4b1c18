"""Random arithmetic on the shape of a partly known tensor: inference is right, and as exact as TensorFlow's import."""

import random

import numpy as np
import pytest

from graphtool import proto
from graphtool.graph.graph import Graph
from graphtool.inference.engine import Inference
from graphtool.tensors.shapes import compatible, merge

pytestmark = pytest.mark.tensorflow
tf = pytest.importorskip("tensorflow")

SIZES = (2, 3, 1, 2)
STEPS = [
    lambda sizes, at: sizes[at:],
    lambda sizes, at: sizes[: at + 1],
    lambda sizes, at: sizes[::2],
    lambda sizes, at: tf.stack([sizes[at], 2, sizes[-1]]),
    lambda sizes, at: tf.stack(tf.unstack(sizes)[at:]),
    lambda sizes, at: tf.concat([sizes[at:], [1]], 0),
    lambda sizes, at: tf.gather(sizes, [at, 0]),
    lambda sizes, at: tf.slice(sizes, [at], [-1]),
    lambda sizes, at: tf.expand_dims(sizes[at], 0),
    lambda sizes, at: tf.reshape(sizes[at], [1]),
    lambda sizes, at: tf.stack([tf.squeeze(sizes[at : at + 1]), tf.size(sizes)]),
    lambda sizes, at: tf.split(sizes, [at, -1])[1],
    lambda sizes, at: tf.reverse(sizes, [0]),
    lambda sizes, at: tf.cast(tf.cast(sizes, tf.int64), tf.int32),
    lambda sizes, at: tf.identity(sizes),
    lambda sizes, at: tf.shape(tf.fill(sizes, 0.0), out_type=tf.int32),
]


def consumers(sizes):
    filled = tf.fill(sizes, 1.0)
    cell = tf.ones([1] * sizes.shape[0])
    flat = tf.reshape(filled, [-1])
    window = tf.slice(filled, tf.zeros_like(sizes), sizes)
    return [filled, tf.tile(cell, sizes), tf.broadcast_to(cell, sizes), tf.reshape(flat, sizes), window]


@pytest.mark.parametrize("seed", range(30))
def test_chain_is_right_and_as_exact_as_tensorflows(seed):
    rng = random.Random(seed)
    with tf.Graph().as_default() as built:
        x = tf.compat.v1.placeholder(tf.float32, [rng.choice([size, None]) for size in SIZES])
        sizes, results = tf.shape(x), []
        for step in rng.sample(STEPS, 4):
            sizes = step(sizes, rng.randrange(sizes.shape[0]))
            results += [result.name for result in consumers(sizes)]
    with tf.Graph().as_default() as imported, tf.compat.v1.Session() as session:
        tf.import_graph_def(built.as_graph_def(), name="")
        values = session.run(results, {x.name: np.zeros(SIZES)})
    graph = Graph.from_graph_def(proto.GraphDef.FromString(built.as_graph_def().SerializeToString()))
    inference = Inference(graph)
    for name, value in zip(results, values):
        dims, static = inference.fact(graph.output(name)).dims, imported.get_tensor_by_name(name).shape
        assert compatible(dims, value.shape), name
        assert merge(dims, None if static.rank is None else tuple(static)) == dims, name
    assert not inference.faults
