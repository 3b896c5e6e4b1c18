"""Write tests/models/tfjs/ and samples/web/ with the TensorFlow.js converter, and TensorFlow.js's answers for them.

Run it as `python tools/record_tfjs.py`. It needs the `oracle` dependency group, the Python package `tensorflowjs`, and
Node with `@tensorflow/tfjs` on NODE_PATH.
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tensorflowjs.converters import tf_saved_model_conversion_v2 as converter

TOP = Path(__file__).resolve().parents[1]
FOLDER = TOP / "tests" / "models" / "tfjs"
random = np.random.default_rng(0)
layers, v1 = keras.layers, tf.compat.v1

RUN_IN_NODE = """
const tf = require("@tensorflow/tfjs"), fs = require("fs");
const {folder, feeds, fetches} = JSON.parse(fs.readFileSync(0));
const json = JSON.parse(fs.readFileSync(`${folder}/model.json`));
const shards = json.weightsManifest.flatMap(group => group.paths).map(name => fs.readFileSync(`${folder}/${name}`));
const model = tf.loadGraphModelSync([json, new Uint8Array(Buffer.concat(shards)).buffer]);
const tensors = Object.entries(feeds).map(([name, [value, dtype]]) => [name, tf.tensor(value, undefined, dtype)]);
model.executeAsync(Object.fromEntries(tensors), fetches)
    .then(results => console.log(JSON.stringify([results].flat().map(result => result.arraySync()))));
"""


def normal(*shape):
    return random.normal(size=shape).astype(np.float32)


def randomized(model):
    model.set_weights([0.5 * normal(*weight.shape) for weight in model.get_weights()])
    return model


def fused():
    """Each op that the converter fuses, with each activation, and a sum that it takes for a bias."""
    x = image = keras.Input((5, 5, 2), name="image")
    x = layers.Conv2D(3, 3, padding="same", activation="relu")(x)
    x = layers.ReLU(6.0)(layers.DepthwiseConv2D(3, padding="same")(x))
    x = layers.DepthwiseConv2D(1, use_bias=False, activation="relu")(x)
    x = layers.Add()([layers.Conv2D(3, 1, use_bias=False)(x), x])
    x = layers.PReLU(shared_axes=[1, 2])(layers.Conv2D(4, 3, strides=2)(x))
    x = layers.PReLU()(layers.AveragePooling2D(2, 1, "same")(x))
    x = layers.Flatten()(layers.LeakyReLU(0.1)(layers.Conv2D(3, 1)(x)))
    x = layers.PReLU()(layers.Dense(4)(layers.Dense(4, activation="elu")(x)))
    return randomized(keras.Model(image, layers.Dense(3, name="scores")(x)))


class Loop(tf.Module):
    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x"), tf.TensorSpec([], tf.int32, name="steps")])
    def serve(self, x, steps):
        kernel, bias = normal(2, 2), normal(2)
        for _ in tf.range(steps):
            x = tf.tanh(tf.nn.bias_add(x @ kernel, bias)) + 0.5
        return {"state": x}


def word_table():
    numbers = tf.constant([1, 2, 3], tf.int64)
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["oak", "elm", "épicéa"], numbers), 0)


class Words(tf.Module):
    def __init__(self):
        self.table, self.vectors = word_table(), tf.Variable(normal(4, 2))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="words")])
    def serve(self, words):
        return {"vectors": tf.gather(self.vectors, self.table.lookup(words))}


def save_v1_words(folder):
    with tf.Graph().as_default(), v1.Session() as session:
        words = v1.placeholder(tf.string, [None], name="words")
        vectors = tf.gather(normal(4, 2), word_table().lookup(words), name="vectors")
        v1.saved_model.simple_save(session, folder, {"words": words}, {"vectors": vectors}, v1.tables_initializer())


def record(source, name, feeds, **options):
    folder = FOLDER / name
    converter.convert_tf_saved_model(str(source), str(folder), weight_shard_size_bytes=501, **options)
    outputs = json.loads((folder / "model.json").read_text())["signature"]["outputs"]
    typed = {key: [value.tolist(), "string" if value.dtype.kind == "U" else value.dtype.name] for key, value in feeds}
    job = {"folder": str(folder), "feeds": typed, "fetches": [info["name"] for info in outputs.values()]}
    node = subprocess.run(
        ["node", "-e", RUN_IN_NODE], input=json.dumps(job), text=True, stdout=subprocess.PIPE, check=True
    )
    results = dict(zip(outputs, json.loads(node.stdout.splitlines()[-1])))
    return {"feeds": {key: value.tolist() for key, value in feeds}, "results": results}


def main(scratch):
    shutil.rmtree(FOLDER, ignore_errors=True)
    tf.saved_model.save(fused(), scratch / "fused")
    tf.saved_model.save(loop := Loop(), scratch / "loop", loop.serve)
    tf.saved_model.save(words := Words(), scratch / "words", words.serve)
    save_v1_words(str(scratch / "v1_words"))
    image, steps = [("image", normal(2, 5, 5, 2))], [("x", normal(3, 2)), ("steps", np.int32(3))]
    text = [("words", np.array(["elm", "ash", "épicéa"]))]
    mixed = {"uint8": ["*/conv2d*"], "uint16": ["*/dense*"], "float16": True}
    answers = {
        "fused": record(scratch / "fused", "fused", image),
        "quantized": record(scratch / "fused", "quantized", image, quantization_dtype_map=mixed),
        "v1_loop": record(scratch / "loop", "v1_loop", steps),
        "v2_loop": record(scratch / "loop", "v2_loop", steps, control_flow_v2=True),
        "words": record(scratch / "words", "words", text),
    }
    # The converter freezes a model the old way, where tables are shared by name, only if the new way fails.
    with mock.patch.object(converter, "_freeze_saved_model_v2", side_effect=ValueError):
        answers["v1_words"] = record(scratch / "v1_words", "v1_words", text)
    (FOLDER / "answers.json").write_text(json.dumps(answers) + "\n")
    digits, web = TOP / "samples" / "models" / "digits.pb", TOP / "samples" / "web"
    converter.convert_tf_frozen_model(str(digits), "digit", str(web), quantization_dtype_map={"float16": True})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
