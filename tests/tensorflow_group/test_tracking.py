"""Tracked objects pass between the two libraries: as checkpoints in both directions, and as SavedModels."""

import numpy as np
import pytest

import graphtool
from graphtool import Optimizer
from tests.tracking.models import X, make_model, values

pytestmark = pytest.mark.tensorflow
tf = pytest.importorskip("tensorflow")
CHECKPOINTS = {graphtool: graphtool.Checkpoint, tf: tf.train.Checkpoint}
DIRECTIONS = pytest.mark.parametrize(("writer", "reader"), [(graphtool, tf), (tf, graphtool)])
PAIR = {"left": X, "right": [X + 1]}


def assert_close(theirs, ours):
    np.testing.assert_allclose(theirs.numpy(), ours.numpy(), rtol=1e-5, atol=1e-6)


@DIRECTIONS
@pytest.mark.parametrize("name", ["model", "root"])
def test_each_restores_the_others_checkpoint(tmp_path, writer, reader, name):
    source, target = make_model(writer, 1), make_model(reader, 2)
    prefix = CHECKPOINTS[writer](**{name: source}).write(str(tmp_path / "c"))
    CHECKPOINTS[reader](**{name: target}).read(prefix).assert_consumed()
    assert values(target) == values(source)


def test_both_write_the_same_keys(tmp_path):
    ours, theirs = (
        CHECKPOINTS[lib](model=make_model(lib, 1)).save(str(tmp_path / lib.__name__)) for lib in CHECKPOINTS
    )
    assert graphtool.list_variables(ours) == tf.train.list_variables(theirs)


@DIRECTIONS
def test_each_restores_late_and_goes_on_counting(tmp_path, writer, reader):
    source, checkpoint = make_model(writer, 1), CHECKPOINTS[reader]()
    CHECKPOINTS[writer](model=source).save(str(tmp_path / "c"))
    status = checkpoint.restore(getattr(reader, "train", reader).latest_checkpoint(str(tmp_path)))
    checkpoint.model = make_model(reader, 2)
    status.assert_consumed()
    assert values(checkpoint.model) == values(source)
    assert checkpoint.save(str(tmp_path / "c")).endswith("c-2")


def test_slots_pass_both_ways(tmp_path):
    legacy = pytest.importorskip("tf_keras").optimizers.legacy
    first = tf.train.Checkpoint(v=tf.Variable(1.0), optimizer=legacy.SGD(momentum=0.5))
    first.optimizer.apply_gradients([(tf.constant(2.0), first.v)])
    ours = graphtool.Checkpoint(v=graphtool.Variable(0.0), optimizer=Optimizer())
    ours.read(first.write(str(tmp_path / "theirs"))).assert_existing_objects_matched()
    second = tf.train.Checkpoint(v=tf.Variable(0.0), optimizer=legacy.SGD(momentum=0.5))
    second.read(ours.write(tmp_path / "ours")).assert_consumed()
    momenta = [side.optimizer.get_slot(side.v, "momentum").numpy() for side in (first, ours, second)]
    assert momenta == pytest.approx([-0.02] * 3)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model, folder = make_model(graphtool, 1), str(tmp_path_factory.mktemp("model"))
    for negate in (False, True):
        model.mix(PAIR, negate, z=X, a=X)
    model.fixed = model.mix.get_concrete_function(PAIR, z=X, a=X)
    model.one_input = model.layers[0].__call__.get_concrete_function()
    model.optimizer = Optimizer()
    model.optimizer.add_slot(model.calls, "m")
    signatures = {"serving_default": model.predict, "count": model.count, "first": model.layers[0].__call__}
    graphtool.saved_model.save(model, folder, signatures)
    return model, tf.saved_model.load(folder), folder


@pytest.mark.parametrize("steps", [1, 3])
def test_it_serves_our_signatures(saved, steps):
    model, loaded, _ = saved
    results = loaded.signatures["serving_default"](x=tf.constant(X), Steps=tf.constant(steps))
    assert_close(results["y"], model.predict(X, steps)["y"])
    assert results["label"].numpy() == b"seed 1"
    assert_close(loaded.signatures["first"](tf.constant(X))["output_0"], model.layers[0](X))


def test_it_calls_our_functions(saved):
    model, loaded, _ = saved
    assert_close(loaded.predict(X, steps=2)["y"], model.predict(X, 2)["y"])
    assert_close(loaded.layers[2](X), model.layers[2](X))
    assert_close(loaded.heads["mean"][0](X), model.heads["mean"][0](X))
    assert_close(loaded.one_input(tf.constant(X)), model.layers[0](X))
    assert_close(loaded.mix(PAIR, z=X, a=X * 3).mean, model.mix(PAIR, z=X, a=X * 3).mean)
    assert_close(loaded.mix(PAIR, negate=True, z=X, a=X * 3).mean, model.mix(PAIR, True, z=X, a=X * 3).mean)
    assert_close(loaded.fixed(PAIR, False, z=X, a=X * 3).mean, model.fixed(PAIR, z=X, a=X * 3).mean)


def test_its_functions_share_the_loaded_variables(saved):
    model, loaded, _ = saved
    assert (loaded.count(), loaded.signatures["count"]()["output_0"], loaded.calls.numpy()) == (2, 3, 3)
    assert loaded.table["shared"] is loaded.layers[0].kernel
    assert (loaded.moments[0].trainable, loaded.moments[1][0].trainable) == (False, True)
    assert_close(loaded.table["a.b/c"][0], model.table["a.b/c"][0])


def test_it_differentiates_and_saves_again(saved, tmp_path):
    model, loaded, _ = saved
    with tf.GradientTape() as tape:
        y = loaded.layers[0](X)
    np.testing.assert_allclose(tape.gradient(y, loaded.layers[0].bias), (1 - y.numpy() ** 2).sum(0), rtol=1e-5)
    tf.saved_model.save(loaded, str(tmp_path), dict(loaded.signatures))
    again = tf.saved_model.load(str(tmp_path))
    assert_close(again.predict(X, 2)["y"], model.predict(X, 2)["y"])


def test_the_session_loader_serves_it_as_a_server_does(saved):
    model, _, folder = saved
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def["serving_default"]
        y = session.run(signature.outputs["y"].name, {signature.inputs["x"].name: X, signature.inputs["Steps"].name: 2})
    np.testing.assert_allclose(y, model.predict(X, 2)["y"].numpy(), rtol=1e-5)


def test_it_loads_a_model_without_variables(tmp_path):
    double = graphtool.function(lambda x: 2 * x, [graphtool.TensorSpec([])])
    graphtool.saved_model.save(graphtool.Module(), tmp_path, double)
    assert tf.saved_model.load(str(tmp_path)).signatures["serving_default"](x=tf.constant(2.0))["output_0"] == 4
