"""Write the checkpoints and models in tests/models/ with TensorFlow, and its answers for them.

Run it as `python tools/make_test_models.py`, with the `oracle` dependency group installed.
"""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf

FOLDER = Path(__file__).resolve().parents[1] / "tests" / "models"
v1 = tf.compat.v1
ROWS = [[1.0, -2.0], [0.5, 3.0], [4.0, 0.0]]
GRID = np.arange(600, dtype=np.float32).reshape(200, 3)
WORDS = [b"", b"oak", b"\0\xff" * 100]
NUMBER_TYPES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
)


def write_raw_checkpoints():
    """Each type's key holds [0, 1, 100] as that type."""
    typed = {name: tf.cast([0, 1, 100], name) for name in NUMBER_TYPES}
    typed |= {"string": tf.constant(WORDS), "qint8": tf.bitcast(typed["int8"], tf.qint8)}
    typed |= {"scalar": tf.constant(2.5), "empty": tf.zeros([0, 3])}
    typed["variant"] = tf.raw_ops.TensorListFromTensor(tensor=[1.0, 2.0], element_shape=-1)
    save_v2("types/model", {name: ("", value) for name, value in typed.items()})
    old = ["bool", "int8", "int32", "int64", "float16", "float32", "float64", "complex64", "string", "scalar"]
    Path("legacy_types").mkdir()
    tf.raw_ops.Save(filename="legacy_types/model", tensor_names=old, data=[typed[name] for name in old])

    halves = [("200 3 0,130:-", GRID[:130]), ("200 3 130,70:-", GRID[130:])]
    Path("legacy_sharded").mkdir()
    for number, (spec, rows) in enumerate(halves):
        save_v2(f"part{number}/model", {"grid": (spec, rows), f"only{number}": ("", tf.constant([number]))})
        name = f"legacy_sharded/model-{number:05}-of-00002"
        tf.raw_ops.SaveSlices(filename=name, tensor_names=["grid"], shapes_and_slices=[spec], data=[rows])
    parts = ["part0/model", "part1/model"]
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix="sharded/model")


def save_v2(prefix, tensors):
    specs, values = zip(*tensors.values())
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=list(tensors), shape_and_slices=specs, tensors=values)


def training_graph(*, resource):
    """Partitions, a key that is not the variable's name, a loop, and a moving average behind a flag."""

    def variable(name, shape, **options):
        start = v1.random_uniform_initializer(0.5, 1.5, seed=len(name))
        return v1.get_variable(name, shape, initializer=start, use_resource=resource, **options)

    x, ids = v1.placeholder(tf.float32, [None, 2], "x"), v1.placeholder(tf.int32, [None], "ids")
    training = v1.placeholder_with_default(False, [], "training")
    embedding = variable("embedding", [6, 2], partitioner=v1.fixed_size_partitioner(2))
    with tf.device("/cpu:0"):
        kernel, mean = variable("kernel", [2, 2]), variable("mean", [2], trainable=False)

    def batch_mean():
        current = tf.reduce_mean(x, 0)
        with tf.control_dependencies([v1.assign_sub(mean, 0.1 * (mean - current))]):
            return tf.identity(current)

    def advance(count, state):
        return count + 1, tf.tanh(tf.matmul(state, kernel)) + tf.gather(kernel, count)

    centred = x - v1.cond(training, batch_mean, lambda: tf.identity(mean))
    looped = v1.while_loop(lambda count, _: count < 2, advance, [0, centred])[1]
    tf.add(looped, tf.nn.embedding_lookup(embedding, ids), name="y")
    v1.global_variables_initializer()
    return v1.train.Saver({"embedding": embedding, "layer/weights": kernel, "mean": mean}, save_relative_paths=True)


def write_meta(name, *, resource, functional):
    (v1.enable_control_flow_v2 if functional else v1.disable_control_flow_v2)()
    feeds = {"x:0": ROWS, "ids:0": [5, 0, 2]}
    with tf.Graph().as_default(), v1.Session() as session:
        saver = training_graph(resource=resource)
        session.run("init")
        saver.save(session, f"{name}/model")
        modes = [{**feeds, "training:0": training} for training in (False, True)]
        answers = [{"feeds": mode, "results": {"y:0": session.run("y:0", mode).tolist()}} for mode in modes]
    v1.enable_control_flow_v2()
    return answers


class Flow(tf.Module):
    """Variables in nested calls, branches and loops."""

    def __init__(self):
        self.scale, self.rows, self.calls = tf.Variable([2.0, -1.0]), tf.Variable(ROWS), tf.Variable(10)

    @tf.function
    def scaled(self, x):
        return x * self.scale

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x"), tf.TensorSpec([], tf.int32, name="steps")])
    def serve(self, x, steps):
        def advance(count, state):
            branches = [lambda: self.scaled(state), lambda: state + tf.gather(self.rows, count)]
            return count + 1, tf.switch_case(count % 2, branches)

        y = tf.while_loop(lambda count, _: count < steps, advance, [0, x])[1]
        return {"y": y, "last": tf.cond(steps > 1, lambda: self.rows.gather_nd([2]), lambda: self.scale + 0.0)}

    @tf.function(input_signature=[])
    def count(self):
        self.calls.assign_add(1)
        return {"calls": self.calls + 0}


class Lookup(tf.Module):
    """A table from an asset, a saved mutable table, and an asset that is read at every call."""

    def __init__(self):
        Path("words.txt").write_text("ash\nelm\noak\n")
        Path("greeting.txt").write_text("hello")
        lines = tf.lookup.TextFileInitializer("words.txt", tf.string, -2, tf.int64, -1)
        self.ids = tf.lookup.StaticHashTable(lines, -1)
        self.heights = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
        self.heights.insert(["oak", "elm"], [40.0, 35.0])
        self.greeting = tf.saved_model.Asset("greeting.txt")

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="words")])
    def serve(self, words):
        return {"ids": self.ids.lookup(words), "heights": self.heights.lookup(words)}

    @tf.function(input_signature=[])
    def greet(self):
        return {"text": tf.io.read_file(self.greeting)}


def write_saved_model(name, module, other, requests):
    tf.saved_model.save(module, name, {"serving_default": module.serve, other: getattr(module, other)})
    Path(name, "fingerprint.pb").unlink()
    results = [module.serve(**{key: tf.constant(value) for key, value in feeds.items()}) for feeds in requests]
    return [
        {"feeds": feeds, "results": {key: value.numpy().tolist() for key, value in result.items()}}
        for feeds, result in zip(requests, results)
    ]


def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    os.chdir(FOLDER)  # The files record the paths that they were given.
    write_raw_checkpoints()
    answers = {
        "ref": write_meta("ref", resource=False, functional=False),
        "resource": write_meta("resource", resource=True, functional=False),
        "functional": write_meta("functional", resource=True, functional=True),
        "flow": write_saved_model("flow", Flow(), "count", [{"x": ROWS, "steps": steps} for steps in (0, 3)]),
        "lookup": write_saved_model("lookup", Lookup(), "greet", [{"words": ["oak", "fir", "ash"]}]),
    }
    for source in Path().glob("*.txt"):
        source.unlink()
    Path("answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
