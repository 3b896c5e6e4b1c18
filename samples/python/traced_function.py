"""Trace Python into a function graph that captures a variable and calls an imported model."""

from pathlib import Path

import numpy as np

import graphtool as gt

MODELS = Path(__file__).parent.parent / "models"
digits = gt.load(MODELS / "digits.pb")
seen = gt.Variable(0, name="seen")


@gt.function(input_signature=[gt.TensorSpec([None, 8, 8], gt.float32, name="scans")])
def classify(scans):
    seen.assign_add(gt.raw_ops.Shape(input=scans)[0])  # Nothing reads this, yet it runs in every call.
    pixels = gt.raw_ops.Reshape(tensor=scans / 16, shape=[-1, 64])
    (digit,) = gt.import_graph_def(digits, {"pixels:0": pixels}, ["digit:0"])
    return {"digit": digit}


scans = np.load(MODELS / "scans.npy").reshape(-1, 8, 8)
print(classify(scans)["digit"].numpy())
print(classify.get_concrete_function())
assert seen.numpy() == len(scans)
