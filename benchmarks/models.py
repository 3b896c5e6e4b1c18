"""Write the models that `benchmarks.versus` times, with seeded random weights. It needs TensorFlow and tf-keras.

Usage: python benchmarks/models.py FOLDER

Each frozen NAME.pb goes from `x:0` to `y:0`, with a feed in NAME.npy and TensorFlow's result in NAME.npz.
"""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

v1 = tf.compat.v1


def encoder(tokens: int = 128, width: int = 768, heads: int = 12, blocks: int = 4) -> keras.Model:
    layers = keras.layers
    state = entry = keras.Input((tokens, width))
    for _ in range(blocks):
        state = layers.LayerNormalization()(state + layers.MultiHeadAttention(heads, width // heads)(state, state))
        state = layers.LayerNormalization()(state + layers.Dense(width)(layers.Dense(4 * width, "gelu")(state)))
    return keras.Model(entry, state)


MODELS = {
    "resnet50": lambda: keras.applications.ResNet50(weights=None),
    "mobilenet_v2": lambda: keras.applications.MobileNetV2(weights=None),
    "encoder": encoder,
    "lstm": lambda: keras.Sequential([keras.Input((500, 64)), keras.layers.LSTM(128, return_sequences=True)]),
}


def write_frozen(model: keras.Model, stem: Path) -> None:
    feed = np.random.default_rng(0).standard_normal((1, *model.input_shape[1:]), np.float32)
    traced = tf.function(lambda x: tf.identity(model(x), "y")).get_concrete_function(tf.TensorSpec(feed.shape))
    frozen = convert_variables_to_constants_v2(traced, lower_control_flow=False)
    stem.with_suffix(".pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    np.save(stem, feed)
    np.savez(stem, **{"y:0": traced(feed).numpy()})


def write_training(stem: Path, depth: int = 400) -> None:
    """A deep residual network with its gradients, Adam and a saver, in binary and as text."""
    with tf.Graph().as_default() as graph:
        state = v1.placeholder(tf.float32, (None, 16), "x")
        for index in range(depth):
            with v1.variable_scope(f"block{index}", use_resource=False):
                state += tf.tanh(state @ v1.get_variable("kernel", (16, 16)) + v1.get_variable("bias", (16,)))
        v1.train.AdamOptimizer().minimize(tf.reduce_mean(tf.square(state), name="y"))
        v1.train.Saver()
    definition = graph.as_graph_def()
    stem.with_suffix(".pb").write_bytes(definition.SerializeToString())
    stem.with_suffix(".pbtxt").write_text(str(definition), encoding="utf-8")


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(0)
    for name, build in MODELS.items():
        write_frozen(build(), folder / name)
    write_training(folder / "training")
