"""Fit a line with a Module, resume it from a checkpoint, and save it for TensorFlow to serve."""

import tempfile
from pathlib import Path

import numpy as np

import graphtool
from graphtool import Checkpoint, Module, TensorSpec, Variable, raw_ops

BATCH = TensorSpec([None], graphtool.float32)


class Line(Module):
    def __init__(self) -> None:
        super().__init__()
        self.terms = {"slope": Variable(0.0), "intercept": Variable(0.0)}

    @graphtool.function(input_signature=[BATCH])
    def __call__(self, x):
        return self.terms["slope"] * x + self.terms["intercept"]

    @graphtool.function(input_signature=[BATCH, BATCH])
    def learn(self, x, y):
        error = self(x) - y
        self.terms["slope"].assign_sub(raw_ops.Mean(input=error * x, reduction_indices=0))
        self.terms["intercept"].assign_sub(raw_ops.Mean(input=error, reduction_indices=0))


def main(folder: Path) -> None:
    x = np.linspace(-1, 1, 9, dtype=np.float32)
    line = Line()
    for _ in range(40):
        line.learn(x, 3 * x + 2)
    print("wrote", Path(Checkpoint(line=line).save(folder / "train/ckpt")).name)

    resumed = Line()
    Checkpoint(line=resumed).restore(graphtool.latest_checkpoint(folder / "train")).assert_consumed()
    print("restored", {name: round(float(term), 3) for name, term in resumed.terms.items()})

    graphtool.saved_model.save(resumed, folder / "line", signatures=resumed.__call__)
    model = graphtool.load(folder / "line")
    signature = model.meta.signature_def["serving_default"]
    served = graphtool.Session(model).run(signature.outputs["output_0"].name, {signature.inputs["x"].name: [10]})
    print("served", served)
    np.testing.assert_allclose(served, [32], rtol=1e-5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
