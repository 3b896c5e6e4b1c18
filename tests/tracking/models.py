"""A model that is written once, for either library: pass `graphtool` or `tensorflow`."""

from collections import OrderedDict, namedtuple

import numpy as np

import graphtool

Moments = namedtuple("Moments", "mean variance")
X = np.float32([[1, 2], [-3, 0.5]])


def make_model(lib, seed):
    random, ops = np.random.default_rng(seed), lib.raw_ops
    batch = lib.TensorSpec([None, 2], lib.float32, "x")

    def variable(*shape, **options):
        return lib.Variable(random.normal(size=shape).astype(np.float32), **options)

    class Dense(lib.Module):
        def __init__(self):
            super().__init__()
            self.kernel, self.bias = variable(2, 2, name="kernel"), variable(2, name="bias")

        @lib.function(input_signature=[batch])
        def __call__(self, x):
            return ops.Tanh(x=x @ self.kernel + self.bias)

    class Model(lib.Module):
        def __init__(self):
            super().__init__()
            self.layers = [Dense(), "skipped", Dense()]
            self.moments = Moments(variable(2, trainable=False), [variable(2)])
            self.table = OrderedDict({"a.b/c": (variable(),), "shared": self.layers[0].kernel})
            self.label = lib.Variable(f"seed {seed}")
            self.calls = lib.Variable(np.int64(seed))
            self.offset = lib.constant([0.5, 1.5])
            self.heads = {"mean": [lib.function(lambda x: x * self.moments.mean, input_signature=[batch])]}

        @lib.function(input_signature=[batch, lib.TensorSpec([], lib.int32, "Steps")])
        def predict(self, x, steps):
            _, y = lib.while_loop(lambda i, y: i < steps, lambda i, y: (i + 1, self.layers[0](y)), (0, x))
            y = lib.cond(steps > 1, lambda: self.layers[2](y), lambda: y + self.offset)
            return {"y": y, "label": self.label.read_value()}

        @lib.function(input_signature=[])
        def count(self):
            self.calls.assign_add(1)
            return self.calls.read_value()

        @lib.function
        def mix(self, pair, negate=False, *, z, a):
            total = pair["left"] - pair["right"][0] * z + a * self.table["a.b/c"][0]
            return Moments(-total if negate else total, None)

    return Model()


def values(model):
    return [np.asarray(variable.numpy()).tolist() for variable in model.variables]


def holding(**attributes):
    module = graphtool.Module()
    for name, value in attributes.items():
        setattr(module, name, value)
    return module
