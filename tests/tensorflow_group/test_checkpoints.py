"""TensorFlow restores our checkpoints and runs our frozen graphs."""

from itertools import pairwise

import numpy as np
import pytest

from graphtool.checkpoint.legacy import write_legacy
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.renaming import plan_renaming, write_renamed
from graphtool.checkpoint.writer import write_checkpoint
from graphtool.formats.reading import load
from graphtool.formats.writing import save
from graphtool.model.inlining import inline_calls
from graphtool.rewrite.freezing.freeze import freeze, freeze_with_report
from tests.stored_models import ANSWERS, GRID, METAS, MODELS, assert_answers, load_model

pytestmark = pytest.mark.tensorflow
tf = pytest.importorskip("tensorflow")


def session_of(graph):
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(graph.as_graph_def().SerializeToString()), name="")
    return tf.compat.v1.Session(graph=imported)


def restored(prefix, key, dtype):
    return tf.raw_ops.RestoreV2(prefix=str(prefix), tensor_names=[key], shape_and_slices=[""], dtypes=[dtype.enum])[0]


@pytest.mark.parametrize("name", ["types", "sharded", "legacy_types", "legacy_sharded"])
def test_it_restores_every_tensor_that_we_write(tmp_path, name):
    source = Checkpoint(MODELS / name)
    prefixes = [write_checkpoint(tmp_path / "v2", source)]
    if source.version == 1:
        write_legacy(tmp_path / "v1", source.entries)
        prefixes.append(tmp_path / "v1")
    for prefix in prefixes:
        for key, entry in source.entries.items():
            value = restored(prefix, key, entry.dtype)
            if key == "variant":
                assert tf.raw_ops.TensorListLength(input_handle=value) == 2
            else:
                assert np.asarray(value).tolist() == source[key].tolist()


def test_it_reads_an_index_of_several_blocks(tmp_path):
    tensors = {f"{number}/{'x' * 300}": number for number in range(3000)}
    reader = tf.train.load_checkpoint(str(write_checkpoint(tmp_path / "m", tensors)))
    assert {key: reader.get_tensor(key) for key in tensors} == tensors


def test_objects_restore_from_renamed_keys(tmp_path):
    source = Checkpoint(MODELS / "flow")
    prefix = write_renamed(source, plan_renaming(source, [("^", "net/")]).new_keys, tmp_path / "m")
    objects = tf.train.Checkpoint(scale=tf.Variable([0.0, 0.0]))
    objects.read(str(prefix)).expect_partial()
    assert objects.scale.numpy().tolist() == [2, -1]


def test_we_read_slices_far_along_an_axis(tmp_path):
    cuts, values = (0, 63, 64, 8191, 8192, 2**20, 2**20 + 5), np.resize(GRID, 2**20 + 5)
    specs = [f"{len(values)} {start},{end - start}" for start, end in pairwise(cuts)]
    names, parts = ["v"] * len(specs), np.split(values, cuts[1:-1])
    tf.raw_ops.SaveV2(prefix=str(tmp_path / "m"), tensor_names=names, shape_and_slices=specs, tensors=parts)
    np.testing.assert_array_equal(Checkpoint(tmp_path)["v"], values)


@pytest.mark.parametrize("name", ANSWERS)
def test_it_runs_our_frozen_graphs(name):
    frozen = freeze_with_report(load_model(name), ["y"] if name in METAS else [])
    with session_of(frozen.graph) as session:
        session.run(frozen.setup or [])
        assert_answers(name, frozen.graph, session.run)


def test_it_runs_an_inlined_model():
    model = load_model("flow")
    inline_calls(model)
    saver = model.meta.saver_def
    with session_of(model) as session:
        session.run(saver.restore_op_name, {saver.filename_tensor_name: str(MODELS / "flow/variables/variables")})
        assert_answers("flow", model, session.run)


def test_it_serves_a_frozen_saved_model(tmp_path):
    save(freeze(load_model("lookup")), tmp_path / "frozen")
    model = tf.saved_model.load(str(tmp_path / "frozen"))
    results = model.signatures["serving_default"](words=tf.constant(["oak", "fir", "ash"]))
    assert {key: value.numpy().tolist() for key, value in results.items()} == ANSWERS["lookup"][0]["results"]


def test_it_runs_a_frozen_keras_model_in_both_modes(tmp_path):
    keras = pytest.importorskip("tf_keras")
    layers = keras.layers
    model = keras.Sequential([layers.Embedding(9, 4), layers.LSTM(3), layers.BatchNormalization(), layers.Dense(2)])
    ids = np.int32([[1, 2, 8], [0, 5, 5]])
    model(ids, training=True)

    @tf.function(input_signature=[tf.TensorSpec([None, 3], tf.int32, "ids"), tf.TensorSpec([], tf.bool, "training")])
    def serve(ids, training):
        return {"y": tf.cond(training, lambda: model(ids, training=True), lambda: model(ids, training=False))}

    holder = tf.Module()
    holder.weights = list(model.variables)
    tf.saved_model.save(holder, str(tmp_path), serve)
    expected = {training: serve(ids, training)["y"].numpy() for training in (False, True)}
    with session_of(freeze(load(tmp_path), name_by_keys=True)) as session:
        for training, y in expected.items():
            np.testing.assert_allclose(session.run("y:0", {"ids:0": ids, "training:0": training}), y, 1e-5, 1e-6)
