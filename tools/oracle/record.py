"""Record TensorFlow's results and static shapes for the cases in `tools/oracle/cases/`.

Usage: python -m tools.oracle.record [FAMILY]...      (needs TensorFlow; writes tests/ops/recorded/FAMILY.json.xz)

Each module there has `cases(rng)`, which yields `Case`s.
"""

import base64
import importlib
import inspect
import json
import lzma
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from tools.oracle.case import Case, Quantized

HERE = Path(__file__).resolve().parent
RECORDED = HERE.parent.parent / "tests/ops/recorded"
_PREAMBLES = ("Graph execution error", "Detected at", "Node:")
CONSTANT = "constant"
View = list[Any]  # For each input: CONSTANT, or a placeholder's shape.


def encoded(message: Any) -> str:
    return base64.b64encode(message.SerializeToString(deterministic=True)).decode()


def as_tensor(value: Any) -> tf.Tensor:
    return tf.constant(value.values, value.dtype) if isinstance(value, Quantized) else tf.constant(value)


def serialized(tensor: tf.Tensor) -> tf.Tensor:
    """TensorFlow cannot serialize a quantized tensor, so it goes as the integers that hold it."""
    return tf.io.serialize_tensor(tf.bitcast(tensor, tensor.dtype.name[1:]) if tensor.dtype.is_quantized else tensor)


def encoded_tensor(tensor: tf.Tensor) -> str:
    return base64.b64encode(serialized(tensor).numpy()).decode()


def flat_inputs(case: Case) -> tuple[list[tf.Tensor], dict[str, int | slice]]:
    """Return one tensor per slot, and where each declared input is among them."""
    tensors: list[tf.Tensor] = []
    places: dict[str, int | slice] = {}
    for arg, value in zip(op_def_registry.get(case.op).input_arg, case.inputs, strict=True):
        is_list = arg.number_attr or arg.type_list_attr
        places[arg.name] = slice(len(tensors), len(tensors) + len(value)) if is_list else len(tensors)
        tensors += map(as_tensor, value if is_list else [value])
    return tensors, places


def views(tensors: list[tf.Tensor], rng: np.random.Generator) -> Iterator[View]:
    """Yield ever vaguer accounts of the inputs. Small integer tensors are mostly axes and sizes, and stay known."""
    shapes = [tensor.shape.as_list() for tensor in tensors]
    small = [t.dtype in (tf.int32, tf.int64) and t.shape.rank <= 2 and t.shape.num_elements() <= 10 for t in tensors]
    blurred = [[None if rng.random() < 0.4 else size for size in shape] for shape in shapes]
    yield shapes
    yield [CONSTANT] * len(tensors)
    yield [CONSTANT if known else shape for known, shape in zip(small, blurred)]
    yield [None if rng.random() < 0.4 else CONSTANT if known else shape for known, shape in zip(small, shapes)]
    yield [None if rng.random() < 0.3 else shape for shape in blurred]


def applied(case: Case, inputs: list[tf.Tensor], places: dict[str, int | slice]) -> Any:
    add_op = getattr(tf.raw_ops, case.op)
    keywords = inspect.signature(add_op).parameters  # Python renames some inputs, but keeps their order.
    return add_op(**{name: inputs[at] for name, at in zip(keywords, places.values())}, **case.attrs, name="node")


def build(case: Case, tensors: list[tf.Tensor], places: dict[str, int | slice], view: View) -> tf.Operation:
    constants = [tf.make_tensor_proto(tensor.numpy(), tensor.dtype) for tensor in tensors]
    with tf.Graph().as_default() as graph:
        if (deprecation := op_def_registry.get(case.op).deprecation).version:
            versions = graph.graph_def_versions
            versions.producer = deprecation.version - 1
            tf.import_graph_def(tf.compat.v1.GraphDef(versions=versions))
        inputs = [
            tf.raw_ops.Const(value=constant, dtype=tensor.dtype)
            if seen == CONSTANT
            else tf.compat.v1.placeholder(tensor.dtype, seen)
            for tensor, constant, seen in zip(tensors, constants, view)
        ]
        applied(case, inputs, places)
    return graph.get_operation_by_name("node")


def build_to_run(case: Case, tensors: list[tf.Tensor], places: dict[str, int | slice]) -> tf.Operation:
    """Build the op on inputs of unknown shape, so that its kernel judges them and its shape rule does not."""
    with suppress(ValueError):
        return build(case, tensors, places, [None] * len(tensors))
    with suppress(ValueError):  # A few rules insist on knowing ranks, or the length of a vector.
        return build(case, tensors, places, [t.shape if t.shape.rank == 1 else [None] * t.shape.rank for t in tensors])
    return build(case, tensors, places, [CONSTANT] * len(tensors))  # And a few on values.


def results_of(case: Case, tensors: list[tf.Tensor], places: dict[str, int | slice]) -> list[str] | None:
    """Run the op in a session of its own, so that a seeded op starts its stream afresh."""
    if case.successor is not None:
        return results_of(case.successor, *flat_inputs(case.successor))
    if case.needs_xla:
        compiled = tf.function(lambda: applied(case, tensors, places), jit_compile=True, autograph=False)
        try:
            return [encoded_tensor(result) for result in tf.nest.flatten(compiled())]
        except tf.errors.OpError as error:
            raise NotImplementedError(error.message) from error
    node = build_to_run(case, tensors, places)
    with node.graph.as_default():
        fetches = [serialized(output) for output in node.outputs]
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.compat.v1.Session(graph=node.graph, config=config) as session:
        try:
            results, _ = session.run([fetches, node], {fed: t.numpy() for fed, t in zip(node.inputs, tensors)})
        except tf.errors.OpError as error:
            if "OpKernel" in error.message or isinstance(error, tf.errors.UnimplementedError):
                raise NotImplementedError(error.message) from error
            return None
    return [base64.b64encode(result).decode() for result in results]


def record(case: Case, rng: np.random.Generator) -> dict[str, Any]:
    tensors, places = flat_inputs(case)
    outputs = results_of(case, tensors, places)
    static = []
    for view in views(tensors, rng) if outputs is not None else ():
        try:
            shapes = [output.shape for output in build(case, tensors, places, view).outputs]
        except ValueError:  # TensorFlow's rule is stricter than its kernel here.
            continue
        if case.guesses_unknown_inputs and view.count(CONSTANT) < len(view):
            shapes = [tf.TensorShape(None)] * len(shapes)
        static.append([view, [None if shape.rank is None else shape.as_list() for shape in shapes]])
    return {
        "node": encoded(build_to_run(case, tensors, places).node_def),
        "inputs": [encoded_tensor(tensor) for tensor in tensors],
        "outputs": outputs,
        "static": static,
        "tolerance": case.tolerance,
        "compares_values": case.compares_values,
    }


def reason(error: Exception) -> str:
    """Return the line of TensorFlow's message that says what is wrong."""
    lines = [line for line in str(error).splitlines() if line[:1].isalpha()]
    return next((line for line in lines if not line.startswith(_PREAMBLES)), "")[:160]


def record_family(family: str) -> None:
    rng = np.random.default_rng(zlib.crc32(family.encode()))
    by_op: dict[str, list[dict[str, Any]]] = {}
    for case in list(importlib.import_module(f"tools.oracle.cases.{family}").cases(rng)):
        try:
            recorded = record(case, rng)
        except (NotImplementedError, TypeError, ValueError) as error:  # No CPU kernel, or not a node at all.
            print(f"left out: {case.op} {case.attrs}: {reason(error)}")
        else:
            by_op.setdefault(case.op, []).append(recorded)
    (RECORDED / f"{family}.json.xz").write_bytes(lzma.compress(json.dumps(by_op).encode()))
    refused = sum(case["outputs"] is None for cases in by_op.values() for case in cases)
    print(f"{family}: {sum(map(len, by_op.values()))} cases of {len(by_op)} ops, {refused} of them refusals")


if __name__ == "__main__":
    for name in sys.argv[1:] or sorted(path.stem for path in (HERE / "cases").glob("[!_]*.py")):
        record_family(name)
