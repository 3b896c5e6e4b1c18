"""Our schemas are TensorFlow's, we share a process with it, and it loads the files that we write."""

import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, text_format

from graphtool import Session, load, proto, save
from graphtool.opdefs.registry import find_op
from tests.stored_models import ANSWERS, METAS, MODELS, assert_answers, load_model

pytestmark = pytest.mark.tensorflow
tf = pytest.importorskip("tensorflow")
ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "samples/models/digits.pb"
LAZY_SCHEMAS = ["core.protobuf.tensor_bundle_pb2", "core.util.saved_tensor_slice_pb2"]


def facts(message):
    """Return what decides how a message is written, in binary and in text."""
    definition = descriptor_pb2.DescriptorProto()
    message.CopyToProto(definition)
    fields = {
        (field.name, field.number, field.type, field.label, field.type_name, own.has_presence, own.is_packed)
        for field, own in zip(definition.field, message.fields)
    }
    enums = {
        (value.name, value.number) for field in message.fields if field.enum_type for value in field.enum_type.values
    }
    return fields, enums, {frozenset(field.name for field in oneof.fields) for oneof in message.oneofs}


def test_our_schemas_are_its_own():
    for module in LAZY_SCHEMAS:
        importlib.import_module(f"tensorflow.{module}")
    files = descriptor_pb2.FileDescriptorSet.FromString((ROOT / "graphtool/proto/schemas.desc").read_bytes()).file
    names = [f"{file.package}.{message.name}" for file in files for message in file.message_type]
    messages = [proto.POOL.FindMessageTypeByName(name) for name in names if name.startswith("tensorflow.")]
    for ours in messages:
        assert facts(ours) == facts(descriptor_pool.Default().FindMessageTypeByName(ours.full_name)), ours.full_name
        messages += ours.nested_types
    assert len(messages) > 50


def test_we_know_every_op_that_it_has_a_function_for():
    assert [op for op in dir(tf.raw_ops) if op[0].isupper() and find_op(op) is None] == []


@pytest.mark.parametrize("ours_first", [True, False])
def test_one_process_holds_both(ours_first):
    ours = f"import graphtool; graph = graphtool.load({str(DIGITS)!r})"
    theirs = "import tensorflow as tf; from tensorboard.compat.proto import graph_pb2"
    use = """
for kind in (tf.compat.v1.GraphDef, graph_pb2.GraphDef):
    message = kind.FromString(graph.as_graph_def().SerializeToString())
    assert graphtool.Graph.from_graph_def(message).as_graph_def() == graph.as_graph_def()
"""
    imports = [ours, theirs] if ours_first else [theirs, ours]
    subprocess.run([sys.executable, "-c", "\n".join([*imports, use])], check=True)


def test_it_reads_our_text_and_we_read_its(tmp_path):
    theirs = tf.compat.v1.GraphDef.FromString(load_model("flow").as_graph_def().SerializeToString())
    save(load(tf.io.write_graph(theirs, str(tmp_path), "theirs.pbtxt")), tmp_path / "ours.pbtxt")
    assert text_format.Parse((tmp_path / "ours.pbtxt").read_text(), tf.compat.v1.GraphDef()) == theirs


def test_it_serves_a_converted_graph(cli):
    cli("convert", DIGITS, "-o", "served", "--input", "scans=pixels", "--output", "digits=digit")
    scans = np.load(DIGITS.with_name("scans.npy")).reshape(-1, 64) / np.float32(255)
    served = tf.saved_model.load("served").signatures["serving_default"](scans=tf.constant(scans))
    np.testing.assert_array_equal(served["digits"], Session(load(DIGITS)).run("digit:0", {"pixels:0": scans}))


def rewritten(cli, command, source, target, out):
    """Return the prefix that the command gave the model's own nodes."""
    cli(*(["import", source, "--name", "net"] if command == "import" else ["copy", source, target]), "-o", out)
    return "net/" if command == "import" else ""


@pytest.mark.parametrize("command", ["import", "copy"])
@pytest.mark.parametrize("name", ["flow", "lookup"])
def test_it_serves_a_saved_model_after(cli, name, command):
    graph = load_model(name)
    outputs = graph.meta.signature_def["serving_default"].outputs
    rewritten(cli, command, MODELS / name, outputs[min(outputs)].name, "out")
    model = tf.saved_model.load("out")
    function = model.signatures["serving_default"]
    specs = function.structured_input_signature[1]
    for answer in ANSWERS[name]:
        results = function(**{key: tf.constant(value, specs[key].dtype) for key, value in answer["feeds"].items()})
        for key, expected in answer["results"].items():
            np.testing.assert_allclose(results[key], expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("command", ["import", "copy"])
@pytest.mark.parametrize("name", METAS)
def test_it_restores_a_meta_graph_after(cli, name, command):
    prefix = rewritten(cli, command, MODELS / name / "model.meta", min(ANSWERS[name][0]["results"]), "out.meta")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.compat.v1.train.import_meta_graph("out.meta").restore(session, "./out")

        def run(fetches, feeds):
            renamed = {prefix + tensor: value for tensor, value in feeds.items()}
            return session.run({key: prefix + tensor for key, tensor in fetches.items()}, renamed)

        assert_answers(name, None, run)


def test_it_loads_a_meta_graph_as_a_saved_model(cli):
    cli("convert", MODELS / "ref/model.meta", "-o", "out")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.compat.v1.saved_model.load(session, ["serve"], "out")
        assert_answers("ref", None, session.run)
