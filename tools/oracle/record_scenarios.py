"""Record what TensorFlow does, step by step, in the scenarios of `tools/oracle/scenarios/`.

Usage: python -m tools.oracle.record_scenarios [TOPIC]...   (needs TensorFlow; writes tests/runtime/recorded/)

Each module there has `SCENARIOS`, a dict of `Scenario`s by name. Where a step fails, the refusal is what is recorded.
Each scenario runs in an empty folder, where it may write files.
"""

import importlib
import json
import lzma
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

import tensorflow as tf

from tools.oracle.record import encoded, reason
from tools.oracle.scenario import Fed, Scenario

HERE = Path(__file__).resolve().parent
RECORDED = HERE.parent.parent / "tests/runtime/recorded"
_UNCOMPARED = ("Const", "LookupTableExport")  # The rule of the second takes all keys for scalars.
WAIT_MILLISECONDS = 3000  # A step that waits this long on a queue would wait forever.


def encoded_value(value: Any, tensor: tf.Tensor) -> str:
    return encoded(tf.make_tensor_proto(value, tensor.dtype.base_dtype))


def record_step(session: tf.compat.v1.Session, step: Any) -> dict[str, Any]:
    nest, feeds = step if isinstance(step, Fed) else (step, {})
    fetches = [session.graph.as_graph_element(fetch) for fetch in tf.nest.flatten(nest, expand_composites=False)]
    try:
        values = session.run(fetches, feeds, tf.compat.v1.RunOptions(timeout_in_ms=WAIT_MILLISECONDS))
        results = [None if value is None else encoded_value(value, fetch) for value, fetch in zip(values, fetches)]
    except tf.errors.OpError as error:
        if "OpKernel" in error.message or "GraphDef version" in error.message:
            raise
        print(f"refused: {fetches[0].name}: {reason(error)}")
        results = None
    return {
        "fetches": [fetch.name for fetch in fetches],
        "feeds": {tensor.name: encoded_value(value, tensor) for tensor, value in feeds.items()},
        "results": results,
    }


def static_shapes(definition: tf.compat.v1.GraphDef) -> dict[str, list[int | None]]:
    """Return the shapes of known rank that TensorFlow infers from the file alone, without its Python's help."""
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(definition, name="")
    tensors = [tensor for node in graph.get_operations() if node.type not in _UNCOMPARED for tensor in node.outputs]
    return {tensor.name: tensor.shape.as_list() for tensor in tensors if tensor.shape.rank is not None}


def record(scenario: Scenario) -> dict[str, Any]:
    with tf.Graph().as_default() as graph:
        steps = list(scenario())
    config = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=1, intra_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with (
        tempfile.TemporaryDirectory() as files,
        chdir(files),
        tf.compat.v1.Session(graph=graph, config=config) as session,
    ):
        recorded = [record_step(session, step) for step in steps]
    return {"graph": encoded(graph.as_graph_def()), "steps": recorded, "static": static_shapes(graph.as_graph_def())}


def record_topic(topic: str) -> None:
    scenarios = importlib.import_module(f"tools.oracle.scenarios.{topic}").SCENARIOS
    recorded = {name: record(scenario) for name, scenario in scenarios.items()}
    RECORDED.mkdir(exist_ok=True)
    (RECORDED / f"{topic}.json.xz").write_bytes(lzma.compress(json.dumps(recorded).encode()))
    steps = [step for scenario in recorded.values() for step in scenario["steps"]]
    refused = sum(step["results"] is None for step in steps)
    print(f"{topic}: {len(recorded)} scenarios of {len(steps)} steps, {refused} of them refusals")


if __name__ == "__main__":
    for name in sys.argv[1:] or sorted(path.stem for path in (HERE / "scenarios").glob("[!_]*.py")):
        record_topic(name)
