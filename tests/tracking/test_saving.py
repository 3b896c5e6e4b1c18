import json

import numpy as np
import pytest

import graphtool
from graphtool import Checkpoint, GraphError, Module, NoDependency, Optimizer, TensorSpec, Variable, function
from graphtool.model.signatures import SignatureTensors
from graphtool.saved_model import save
from tests.tracking.models import X, holding, make_model, values

SCALAR = [TensorSpec([])]


def serve(folder, key="serving_default", **feeds):
    graph = graphtool.load(folder)
    tensors = SignatureTensors(graph, key)
    return graphtool.Session(graph).run(tensors.outputs, {tensors.inputs[name]: feeds[name] for name in feeds})


@pytest.fixture
def model(tmp_path):
    model = make_model(graphtool, 1)
    model.mix({"left": X, "right": [X]}, z=X, a=X)
    assert save(model, tmp_path / "model", {"serving_default": model.predict, "count": model.count}) == []
    return model


@pytest.mark.parametrize("steps", [1, 3])
def test_a_signature_gives_what_its_function_does(model, tmp_path, steps):
    results = serve(tmp_path / "model", x=X, Steps=steps)
    np.testing.assert_allclose(results["y"], model.predict(X, steps)["y"].numpy(), rtol=1e-6)
    assert results["label"] == b"seed 1"
    assert serve(tmp_path / "model", "count") == {"output_0": 2}


def test_the_commands_take_it(model, cli):
    cli("validate", "model", "--strict")
    cli("freeze", "model", "--name-by-keys", "-o", "frozen.pb")
    for source in (["model", "--signature", "serving_default"], ["frozen.pb", "--fetch", "y"]):
        cli("run", *source, "--feed", f"x={X.tolist()}", "--feed", "Steps=2", "-o", "result.npz")
        np.testing.assert_allclose(np.load("result.npz")["y"], model.predict(X, 2)["y"].numpy(), rtol=1e-6)


def test_functions_in_containers_and_methods_are_saved(model, cli):
    objects = json.loads(cli("inspect", "model", "--objects", "--json").stdout)["objects"]
    names = [item["name"] for item in objects if item["kind"] == "function" and item["label"]]
    assert sorted(names) == ["0", "__call__", "__call__", "count", "count", "mix", "predict", "serving_default"]


def test_its_variables_are_a_checkpoint(model, tmp_path):
    other = make_model(graphtool, 2)
    Checkpoint(other).read(tmp_path / "model").assert_consumed()
    assert values(other) == values(model)


def test_its_saver_restores_and_saves(model, tmp_path):
    graph, other = graphtool.load(tmp_path / "model"), make_model(graphtool, 2)
    saver, session = graph.meta.saver_def, graphtool.Session(graph, allow_io=True)
    session.run(saver.restore_op_name, {saver.filename_tensor_name: Checkpoint(other).write(tmp_path / "other")})
    session.run(saver.save_tensor_name, {saver.filename_tensor_name: str(tmp_path / "again")})
    Checkpoint(model).read(tmp_path / "again").assert_consumed()
    assert values(model) == values(other)


def test_a_lone_function_is_the_default_signature(tmp_path):
    save(holding(split=function(lambda x: (x, x + 1), SCALAR)), tmp_path / "one")
    assert serve(tmp_path / "one", x=1.0) == {"output_0": 1, "output_1": 2}
    save(holding(a=function(lambda x: x, SCALAR), b=function(lambda x: -x, SCALAR)), tmp_path / "two")
    assert not graphtool.load(tmp_path / "two").meta.signature_def


def test_a_concrete_function_may_be_the_signature(tmp_path):
    scale = function(lambda x, by: {"y": x * by})
    save(Module(), tmp_path, {"a key": scale.get_concrete_function(TensorSpec([], name="value"), 3)})
    assert serve(tmp_path, "a key", value=2.0) == {"y": 6}


def test_variables_that_the_trace_makes_are_restored_and_saved(tmp_path):
    class Lazy(Module):
        @function(input_signature=SCALAR)
        def __call__(self, x):
            if not hasattr(self, "scale"):
                self.scale = Variable(1.0)
            return x * self.scale

    lazy = Lazy()
    Checkpoint(lazy).read(Checkpoint(scale=Variable(5.0)).write(tmp_path / "c"))
    save(lazy, tmp_path / "model")
    assert serve(tmp_path / "model", x=2.0) == {"output_0": 10}


def test_slots_are_saved(tmp_path):
    root = holding(v=Variable(1.0), optimizer=Optimizer())
    slot = root.optimizer.add_slot(root.v, "m", 4.0)
    save(root, tmp_path, function(lambda x: x * slot, SCALAR))
    assert serve(tmp_path, x=2.0) == {"output_0": 8}


def test_a_missing_trace_is_a_warning(tmp_path):
    root = holding(idle=function(lambda x: x), apply=function(lambda x, f: f(x)))
    root.apply(X, abs)
    first, second = (warning.message for warning in save(root, tmp_path))
    assert "'idle' has never been traced" in first and "'apply' is left out" in second


def unsaveable(x):
    graphtool.get_default_graph().mark_as_unsaveable("it is only a sketch")
    return x


def deferred(x):
    return x + graphtool.get_default_graph().capture_call_time_value(lambda: 1.0, TensorSpec([]))


def spoilt():
    root = holding(items=[Variable(1.0)])
    root.items.pop()
    return root


STRAY = Variable(1.0, name="stray")
REFUSALS = {
    "'f': it uses the variable 'stray:0'": lambda: (holding(f=function(lambda x: x * STRAY, SCALAR)), None),
    "uses the variable 'stray:0'": lambda: (holding(v=NoDependency(STRAY)), function(lambda x: x * STRAY, SCALAR)),
    "'f/0': it is only a sketch": lambda: (holding(f=[function(lambda x: function(unsaveable)(x), SCALAR)]), None),
    "deferred capture": lambda: (holding(f=function(deferred, SCALAR)), None),
    "dict with non-string keys": lambda: (holding(f=function(lambda x: {1: x}, SCALAR)), None),
    "unable to save 'items'": lambda: (spoilt(), None),
    "inputs are unknown": lambda: (Module(), function(lambda x: x)),
    "flat list or dict": lambda: (Module(), function(lambda x: [[x]], SCALAR)),
    "reserved": lambda: (holding(signatures={}), None),
    "not a list": lambda: ([], None),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_leaves_the_old_model(tmp_path, message):
    save(holding(f=function(lambda x: x + 1, SCALAR)), tmp_path / "model")
    root, signatures = REFUSALS[message]()
    with pytest.raises((GraphError, graphtool.UsageError), match=message):
        save(root, tmp_path / "model", signatures)
    assert serve(tmp_path / "model", x=1.0) == {"output_0": 2}
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_it_replaces_a_model_but_no_other_folder(tmp_path):
    root = holding(v=Variable(1.0))
    root.f = function(lambda x: x + root.v, SCALAR)
    save(root, tmp_path / "model")
    root.v.assign(5.0)
    save(root, tmp_path / "model")
    assert serve(tmp_path / "model", x=1.0) == {"output_0": 6}
    with pytest.raises(graphtool.FileError, match="holds other files"):
        save(root, tmp_path)


@pytest.mark.parametrize("name", ["my weight", "_hidden", "\u00e9"])
def test_a_variable_may_have_a_name_that_no_node_could(tmp_path, name):
    weight = Variable(2.0, name=name)
    save(holding(weight=weight, scale=function(lambda x: x * weight, input_signature=SCALAR)), tmp_path / "m")
    assert serve(tmp_path / "m", x=3.0) == {"output_0": 6}


def test_another_name_of_the_models_own_file_keeps_it_a_saved_model(model, tmp_path):
    """A hard link stands in for a name in other letter case, which macOS takes for the same file."""
    save(model, tmp_path / "m")
    alias = tmp_path / "m/alias.pb"
    alias.hardlink_to(tmp_path / "m/saved_model.pb")
    graphtool.save(graphtool.load(tmp_path / "m"), alias)
    assert graphtool.load(alias).origin.format == "savedmodel"
