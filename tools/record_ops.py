"""Record the op signatures of the installed TensorFlow, one op a line and without description text.

Usage: python tools/record_ops.py schemas/ops/current.pbtxt [--contrib] [--as-consumer]

`--as-consumer` also records whether this TensorFlow runs a node that has an attr which it does not know.

It runs on any TensorFlow from 1.15 on, and so keeps to the syntax of Python 3.7.
"""

import sys
from pathlib import Path

import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.framework import c_api_util


def registered_ops() -> "list[op_def_pb2.OpDef]":
    api = c_api_util.c_api
    ops = op_def_pb2.OpList.FromString(api.TF_GetBuffer(api.TF_GetAllOpList())).op
    for op in ops:
        op.ClearField("summary")
        op.ClearField("description")
        if op.HasField("deprecation"):
            op.deprecation.ClearField("explanation")
        for part in (*op.input_arg, *op.output_arg, *op.attr):
            part.ClearField("description")
    return sorted(ops, key=lambda op: op.name)


def load_contrib() -> None:
    """Register the ops of TensorFlow 1's tf.contrib, which come in libraries of their own."""
    package = Path(op_def_pb2.__file__).parents[2]
    for library in sorted((package / "contrib").rglob("*.so")):
        try:
            tf.load_op_library(str(library))
        except tf.errors.OpError as error:
            print(f"skipped {library.name}: {error.message}", file=sys.stderr)


def ignores_unknown_attrs() -> bool:
    definition = tf.compat.v1.GraphDef()
    definition.node.add(name="probe", op="NoOp").attr["novel"].b = True
    try:
        with tf.compat.v1.Session(graph=tf.Graph()) as session:
            tf.import_graph_def(definition, name="")
            session.run("probe")
    except (ValueError, tf.errors.InvalidArgumentError):
        return False
    return True


def main() -> None:
    if "--contrib" in sys.argv[2:]:
        load_contrib()
    ops = registered_ops()
    if "--as-consumer" in sys.argv[2:] and ignores_unknown_attrs():
        next(op for op in ops if op.name == "NoOp").summary = "ignores unknown attrs"
    lines = [f"# The ops of TensorFlow {tf.__version__}, graph version {tf.version.GRAPH_DEF_VERSION}."]
    lines += [f"op {{ {text_format.MessageToString(op, as_one_line=True)} }}" for op in ops]
    Path(sys.argv[1]).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
