"""Seeded graphs of the layers, views and element-wise ops that the fast paths rewrite, in awkward sizes."""

import numpy as np

from graphtool.diagnostics import GraphError
from graphtool.graph.graph import Graph
from graphtool.runtime.session import Session
from tests.builders import add, constant, placeholder

_CHANNELS = (1, 3, 4, 7, 16, 24, 65)


class RandomGraph:
    """Each move builds on a recent tensor, and is kept only if the plain path accepts it and gives modest values."""

    def __init__(self, seed, rounds=4):
        self.graph, self._rng = Graph(), np.random.default_rng(seed)
        self._fed, self._values = {}, {}
        shape = (self._pick(1, 1, 2), self._pick(1, 5, 8), self._pick(2, 6, 9), self._pick(*_CHANNELS))
        self._keep(self._input(shape))
        layers = self._convolution, self._depthwise, self._product, self._product, self._pad
        finishes = self._batch_norm, self._bias, self._binary, self._binary, self._residual, self._unary
        for _ in range(rounds):
            self._move(self._view, self._view, self._join, self._reduce, self._unary, self._binary)
            self._move(*layers)
            for _ in range(self._pick(0, 1, 2, 3, 4)):
                self._move(*finishes)
        self.fetches = [*(name for name in self._values if self._rng.random() < 0.05), list(self._values)[-1]]

    def feeds(self):
        """Return new values each time."""
        return {name: self._noise(shape) for name, shape in self._fed.items()}

    def _move(self, *choices):
        name = self._pick(*list(self._values)[-3:], *list(self._values)[-1:] * 12)
        self._keep(self._pick(*choices)(name, self._values[name].shape))

    def _keep(self, name):
        try:
            value = Session(self.graph, fast_paths=False).run(name, self.feeds())
        except GraphError:
            return
        if 0 < value.size < 20_000 and np.abs(value).max() < 20 and value.ndim > 1:
            self._values[name] = value

    def _pick(self, *choices):
        return choices[self._rng.integers(len(choices))]

    def _noise(self, shape):
        return self._rng.standard_normal(shape, np.float32)

    def _op(self, op, *inputs, **attrs):
        return f"{add(self.graph, f'n{len(self.graph)}', op, *inputs, **attrs).name}:0"

    def _constant(self, value):
        return constant(self.graph, f"n{len(self.graph)}", value).name

    def _input(self, shape):
        name = f"{placeholder(self.graph, f'n{len(self.graph)}').name}:0"
        self._fed[name] = shape
        return name

    def _weights(self, shape, summed=1):
        """Mostly constants, but sometimes computed from a feed."""
        scale = np.float32(summed**-0.5)
        if self._rng.random() < 0.15:
            return self._op("Mul", self._input(shape), self._constant(scale))
        return self._constant(self._noise(shape) * scale)

    def _sliding(self):
        stride, dilation = self._pick((1, 1), (1, 1), (2, 1), (1, 2))
        attrs = {"strides": [1, stride, stride, 1], "dilations": [1, dilation, dilation, 1]}
        attrs["padding"] = self._pick("SAME", "VALID", "EXPLICIT")
        return attrs | ({"explicit_paddings": [0, 0, 2, 0, 1, 3, 0, 0]} if attrs["padding"] == "EXPLICIT" else {})

    def _convolution(self, x, shape):
        groups = self._pick(1, 1, 1, 2) if shape[-1] % 2 == 0 else 1
        taps = (*self._pick((1, 1), (3, 3), (2, 5)), shape[-1] // groups)
        weights = self._weights((*taps, groups * self._pick(*_CHANNELS)), np.prod(taps))
        return self._op("Conv2D", x, weights, **self._sliding())

    def _depthwise(self, x, shape):
        weights = self._weights((*self._pick((3, 3), (1, 2)), shape[-1], self._pick(1, 1, 2)), 9)
        return self._op("DepthwiseConv2dNative", x, weights, **self._sliding())

    def _product(self, x, shape):
        flip_x, flip_y = self._pick(False, False, True), self._pick(False, True)
        depth, channels = shape[-2 if flip_x else -1], self._pick(*_CHANNELS)
        matrix = (channels, depth) if flip_y else (depth, channels)
        if len(shape) == 2:
            return self._op("MatMul", x, self._weights(matrix, depth), transpose_a=flip_x, transpose_b=flip_y)
        batch = self._pick((), shape[:-2], shape[-3:-2], (1,))
        return self._op("BatchMatMulV2", x, self._weights((*batch, *matrix), depth), adj_x=flip_x, adj_y=flip_y)

    def _pad(self, x, shape):
        borders = self._rng.integers(3, size=(len(shape), 2), dtype=np.int32)
        borders[[0, -1]] *= self._pick(0, 0, 0, 1)
        padded = self._op("Pad", x, self._constant(borders))
        padded_shape = tuple(shape + borders.sum(1))
        return self._pick(self._convolution, self._depthwise, self._max_pool)(padded, padded_shape)

    def _max_pool(self, x, _shape):
        size, stride = self._pick(2, 3), self._pick(1, 2)
        padding = self._pick("SAME", "VALID")
        return self._op("MaxPool", x, ksize=[1, size, size, 1], strides=[1, stride, stride, 1], padding=padding)

    def _view(self, x, shape):
        kind = self._pick("Transpose", "Reshape", "Split", "Shape")
        if kind == "Transpose":
            return self._op(kind, x, self._constant(self._rng.permutation(len(shape)).astype(np.int32)))
        if kind == "Split":
            return self._op(kind, self._constant(self._pick(1, -1)), x, num_split=2, T="float32")[:-1] + "1"
        sizes = self._op("Shape", x) if kind == "Shape" else self._constant([-1, shape[-1]])
        return self._op("Reshape", x, sizes)

    def _join(self, x, shape):
        return self._op("ConcatV2", x, self._like(shape), self._constant(self._pick(0, 1, -1)), N=2)

    def _reduce(self, x, shape):
        if self._rng.random() < 0.5:
            return self._max_pool(x, shape)
        return self._op("Sub", x, self._op("Mean", x, self._constant(self._pick(1, -1)), keep_dims=True))

    def _batch_norm(self, x, shape):
        vectors = [*(self._weights(shape[-1:]) for _ in range(3)), self._constant(1 + self._noise(shape[-1:]) ** 2)]
        return self._op("FusedBatchNormV3", x, *vectors, U="float32", is_training=False)

    def _bias(self, x, shape):
        data_format, axis = self._pick(("NHWC", -1), ("NHWC", -1), ("NCHW", 1))
        return self._op("BiasAdd", x, self._weights((shape[axis],)), data_format=data_format)

    def _unary(self, x, _shape):
        return self._op(
            self._pick("Relu", "Relu", "Relu6", "Tanh", "Sigmoid", "Erf", "Neg", "Abs", "Softmax", "Elu"), x
        )

    def _residual(self, x, shape):
        return self._op("AddV2", self._input(shape), x)

    def _like(self, shape):
        return self._pick(*(name for name, value in self._values.items() if value.shape == shape))

    def _binary(self, x, shape):
        op = self._pick("AddV2", "AddV2", "Sub", "Mul", "Maximum", "RealDiv")
        if op == "RealDiv":
            return self._op(op, x, self._constant(1 + self._noise(self._pick((), shape[-1:])) ** 2))
        other_shape = self._pick((), shape[-1:], (*shape[:-1], 1), [self._pick(1, size) for size in shape])
        operands = x, self._like(shape) if self._rng.random() < 0.4 else self._weights(tuple(other_shape))
        return self._op(op, *operands[:: self._pick(1, -1)])
