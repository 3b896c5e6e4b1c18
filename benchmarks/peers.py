"""The benchmark's jobs as scripts for the other tools. Each imports its library itself, as that is timed too.

Usage: python benchmarks/peers.py JOB FILE [STEPS]
"""

import json
import os
import statistics
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any


def parsed(path: Path) -> Any:
    import tensorflow as tf
    from google.protobuf.text_format import Parse

    empty = tf.compat.v1.GraphDef()
    return Parse(path.read_bytes(), empty) if path.suffix == ".pbtxt" else empty.FromString(path.read_bytes())


def loaded(path: Path) -> Any:
    import tensorflow as tf

    graph = tf.Graph()
    with graph.as_default():
        tf.graph_util.import_graph_def(parsed(path), name="")
    return graph


def write(definition: Any, beside: Path) -> None:
    beside.with_name("out.pb").write_bytes(definition.SerializeToString())


def tensorflow_step(path: Path, feed: Any) -> Callable[[], object]:
    import tensorflow as tf

    session = tf.compat.v1.Session(graph=loaded(path))
    return lambda: session.run("y:0", {"x:0": feed})


def openvino_step(path: Path, feed: Any) -> Callable[[], object]:
    import openvino

    network = openvino.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda: network(feed)


def tf2onnx_export(path: Path) -> None:
    from tf2onnx.convert import from_graph_def

    from_graph_def(parsed(path), input_names=["x:0"], output_names=["y:0"], opset=18, output_path=f"{path}.onnx")


def onnxruntime_step(path: Path, feed: Any) -> Callable[[], object]:
    """It runs what `tf2onnx_export` wrote."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = os.cpu_count()
    session = onnxruntime.InferenceSession(f"{path}.onnx", options)
    return lambda: session.run(None, {"x:0": feed})


def time_steps(prepare: Callable[[Path, Any], Callable[[], object]], path: Path, steps: str) -> None:
    import numpy as np

    seconds = timeit.repeat(prepare(path, np.load(path.with_suffix(".npy"))), number=1, repeat=int(steps))
    print(json.dumps({"timing": {"median_ms": statistics.median(seconds) * 1000}}))


JOBS: dict[str, Callable[..., object]] = {
    "inspect": lambda path: print({node.op for node in parsed(path).node}),
    "validate": loaded,
    "import": lambda path: write(loaded(path).as_graph_def(), path),
    "convert": lambda path: write(parsed(path), path),
    "tensorflow": lambda path, steps: time_steps(tensorflow_step, path, steps),
    "tf2onnx": tf2onnx_export,
    "onnxruntime": lambda path, steps: time_steps(onnxruntime_step, path, steps),
    "openvino": lambda path, steps: time_steps(openvino_step, path, steps),
}

if __name__ == "__main__":
    job, file, *rest = sys.argv[1:]
    JOBS[job](Path(file), *rest)
