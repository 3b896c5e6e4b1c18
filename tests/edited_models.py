"""Small SavedModels for the tests of `edit`, and calling them as a server does."""

import numpy as np

import graphtool
from graphtool import Module, Session, TensorSpec, Variable, edited, load, save
from graphtool.model.object_graph.reader import own_functions
from graphtool.model.signatures import SignatureTensors, stated_shape
from graphtool.rewrite.check import check_rewrite
from graphtool.rewrite.editing.edits import Edits, edit_with_report
from graphtool.tensors.shapes import compatible

X = np.float32([[1.5, -2], [3, 4]])
A, B = np.float32([1, 2]), np.float32([10, 20])


def layers(model, x):
    scaled = graphtool.raw_ops.Mul(x=x, y=model.a, name="scaled")
    hidden = graphtool.raw_ops.Relu(features=scaled, name="hidden")
    return {"y": graphtool.raw_ops.Sum(input=hidden, axis=0, keep_dims=True, name="total")}


def total(values):
    return values.sum(0, keepdims=True)


def exported(folder, compute=layers, shape=(None, 2), dtype="float32"):
    """Return a model whose signatures `serving_default` and `other` call one function of `x`."""
    model = Module()
    model.a, model.b, model.wide = Variable(A, name="a"), Variable(B, name="b"), Variable([B, B], name="wide")
    model.serve = graphtool.function(lambda x: compute(model, x), [TensorSpec(shape, dtype, "x")])
    graphtool.saved_model.save(model, folder / "source", {"serving_default": model.serve, "other": model.serve})
    return load(folder / "source")


def rewritten(folder, model, **edits):
    """Return the edited model as it is after saving and loading."""
    save(edited(model, **edits), folder / "edited")
    return load(folder / "edited")


def call(model, key="serving_default", **feeds):
    """Return a signature's results, once they are seen to be what it states."""
    signature = SignatureTensors(model, key)
    assert set(feeds) == set(signature.inputs)
    results = Session(model).run(signature.outputs, {signature.inputs[name]: value for name, value in feeds.items()})
    for name, info in signature.definition.outputs.items():
        assert compatible(stated_shape(info), results[name].shape)
    return results


def has_own_function(model):
    return "serve" in own_functions(model.meta.object_graph_def).values()


def checked(model, feeds=None, **edits):
    return check_rewrite(edit_with_report(model, Edits(**edits)), feeds=feeds or {})
