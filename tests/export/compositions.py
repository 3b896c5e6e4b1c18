"""Seeded graphs in which transposes, broadcasts, reshapes, slices, reductions, casts, conds and loops meet.

The values are small whole numbers and halves, so that results are exact and ties are common.
"""

import numpy as np

import graphtool
from graphtool import Graph, GraphError, Session
from graphtool.authoring.emitting import emit
from graphtool.authoring.symbolic import SymbolicTensor
from graphtool.graph.effects import is_step_local
from graphtool.graph.traversal import ancestors, descendants
from graphtool.ops.traits import V1_CONTROL_FLOW
from graphtool.tensors.dtypes import as_dtype
from tests.builders import add, constant, placeholder
from tests.flow_builders import Flow

_DTYPES = ("float32",) * 6 + ("int32", "int32", "int64", "float64", "float16", "int8", "uint8", "int16", "bool")
_UNARY = "Neg Abs Relu Relu6 Sign Square Floor Round Identity ZerosLike OnesLike LogicalNot LeakyRelu"
_BINARY = """AddV2 AddV2 Sub Mul Mul Maximum Minimum SquaredDifference Less GreaterEqual Equal NotEqual LogicalAnd
    DivNoNan MulNoNan"""
PLAIN_AND_ODD_FEEDS = [{}, *[{"resized": True}] * 3, {"odd": [np.nan]}, {"odd": [np.inf, -np.inf]}]


def assert_same(results, expected):
    for got, wanted in zip(results, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        tolerance = 1e-2 if got.dtype == np.float16 else 1e-4 if got.dtype.kind == "f" else 0
        np.testing.assert_allclose(got.astype(float), wanted.astype(float), tolerance, tolerance)


class Composition:
    """Each move builds on a recent tensor, and is kept only if the executor accepts it and gives modest values."""

    def __init__(self, seed, moves=12, has_variables=False):
        self.graph, self._rng = Graph(), np.random.default_rng(seed)
        self._fed, self._values, self._unknown = {}, {}, self._pick(0, 0, 0.4, 1)
        self.assignments, self._has_variables = [], has_variables
        self._keep(self._input(self._shape(self._pick(2, 3, 4, 4)), self._pick(*_DTYPES)) + ":0")
        choices = [getattr(self, name) for name in dir(self) if name.startswith("_add_")]
        if seed % 3:  # A few kinds of move meet each other far more often than all of them would.
            choices = [self._pick(*choices) for _ in range(4)]
        choices += [self._add_transpose, self._add_binary] * (1 + len(choices) // 8)
        for _ in range(moves):
            name = self._pick(*list(self._values)[-3:], *list(self._values)[-1:] * 8)
            try:
                self._keep(self._pick(*choices)(name, self._values[name]))
            except (GraphError, ValueError):  # The move does not fit this tensor.
                continue
        self.fetches = [*(name for name in self._values if self._rng.random() < 0.1), list(self._values)[-1]]

    def feeds(self, resized=False, odd=()):
        """Return new values each time, among them some of the `odd` floats. `resized` changes some unstated sizes."""
        sizes = {size: self._pick(size, size, 0, 1, 4) for size in range(9) if resized}
        feeds = {}
        for name, (shape, stated, dtype) in self._fed.items():
            dims = [sizes.get(size, size) if known is None else size for size, known in zip(shape, stated)]
            feeds[name] = value = self._noise(dims, dtype)
            if odd and value.dtype.kind == "f":
                np.copyto(value, self._rng.choice(odd, dims), "unsafe", self._rng.random(dims) < 0.1)
            elif name.endswith("_count"):
                feeds[name] = np.asarray(np.abs(value))
        return feeds

    def _keep(self, name):
        session, feeds = Session(self.graph, fast_paths=False), self.feeds()
        session.run(self.assignments, feeds)
        value = np.asarray(session.run(name, feeds))
        is_modest = value.size < 2000 and value.ndim < 6 and not (np.abs(value.astype(float)) > 200).any()
        if not self._values or (is_modest and (value.size > 1 or self._rng.random() < 0.3)):
            self._values[name] = value

    def _pick(self, *choices):
        return choices[self._rng.integers(len(choices))]

    def _shape(self, rank):
        return tuple(self._pick(1, 1, 2, 2, 3, 3, 4, 6) for _ in range(rank))

    def _axis(self, rank):
        return int(self._rng.integers(-rank, rank))

    def _noise(self, shape, dtype):
        return np.asarray(self._rng.integers(-3, 4, shape)).astype(dtype)

    def _op(self, op, *inputs, port=0, **attrs):
        """An input is a name or a value. Type attrs follow from the inputs."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        args = self.graph.library.find_spec(op).definition.input_arg
        for arg, name in zip(args, names if len(args) == len(names) else [names[0], names[-1]]):
            if arg.type_attr:
                attrs.setdefault(arg.type_attr, self.graph.output(name).dtype)
        return f"{add(self.graph, f'n{len(self.graph)}', op, *names, **attrs).name}:{port}"

    def _constant(self, value):
        value = value if isinstance(value, np.ndarray) else np.array(value, np.int32)
        return constant(self.graph, f"n{len(self.graph)}", value).name

    def _input(self, shape, dtype, role=""):
        stated = [None if self._rng.random() < self._unknown else size for size in shape]
        name = placeholder(self.graph, f"n{len(self.graph)}{role}", stated, as_dtype(dtype)).name
        self._fed[name] = shape, stated, dtype
        return name

    def _operand(self, shape, dtype):
        """Return an earlier tensor, a constant or an input, which may come through a transpose."""
        earlier = [name for name, value in self._values.items() if (value.shape, value.dtype) == (tuple(shape), dtype)]
        kind = self._pick("constant", "constant", "input", "transposed", *["earlier"] * 3 * bool(earlier))
        if kind == "transposed":
            order = self._rng.permutation(len(shape))
            return self._op("Transpose", self._input([shape[at] for at in order], dtype), np.argsort(order).tolist())
        if kind == "constant" and self._has_variables:
            handle = self._op("VarHandleOp", dtype=as_dtype(dtype), shape=shape, shared_name=f"v{len(self.graph)}")
            self.assignments.append(self._op("AssignVariableOp", handle, self._input(shape, dtype))[:-2])
            return self._op("ReadVariableOp", handle, dtype=as_dtype(dtype))
        if kind == "constant":
            return self._constant(self._pick(self._noise(shape, dtype), np.full(shape, self._pick(0, 1, 2), dtype)))
        return self._input(shape, dtype) if kind == "input" else self._pick(*earlier)

    def _broadcasting(self, value):
        shape = [self._pick(size, size, 1) if size != 1 else self._pick(1, 1, 2) for size in (1, *value.shape)]
        return shape[self._pick(1, 1, *range(len(shape) + 1)) :]

    def _add_transpose(self, x, value):
        return self._op("Transpose", x, self._rng.permutation(value.ndim).tolist())

    def _add_unary(self, x, _value):
        return self._op(self._pick(*_UNARY.split()), x)

    def _add_binary(self, x, value):
        operands = x, self._operand(self._broadcasting(value), value.dtype)
        return self._op(self._pick(*_BINARY.split()), *operands[:: self._pick(1, -1)])

    def _add_division(self, x, value):
        divisor = np.full(self._broadcasting(value), self._pick(1, 2, -2, 4)).astype(value.dtype)
        return self._op(self._pick("RealDiv", "FloorDiv", "FloorMod", "TruncateDiv"), x, divisor)

    def _add_nans(self, x, value):
        """Each zero becomes one."""
        return self._op("RealDiv", self._op("Square", x), x) if value.dtype.kind == "f" else x

    def _add_clip(self, x, value):
        return self._op("ClipByValue", x, *(np.asarray(each) for each in np.sort(self._noise(2, value.dtype))))

    def _add_cast(self, x, value):
        dtype = self._pick(*_DTYPES)
        is_undefined = value.dtype.kind == "f" and dtype in ("int8", "uint8")  # Out of range, that is.
        return self._op("Cast", x, DstT="int32" if is_undefined else dtype)

    def _add_select(self, x, value):
        condition = self._operand(self._broadcasting(value), np.dtype(bool))
        return self._op("SelectV2", condition, *(x, self._operand(value.shape, value.dtype))[:: self._pick(1, -1)])

    def _add_reshape(self, x, value):
        at, shape = self._axis(value.ndim), list(value.shape)
        other = self._op("Shape", self._op("Transpose", x, self._rng.permutation(value.ndim).tolist()))
        return self._op("Reshape", x, self._pick([*shape[:at], -1], [-1, *shape[at:]], shape[::-1], other, other))

    def _add_expand_dims(self, x, value):
        return self._op("ExpandDims", x, self._axis(value.ndim + 1))

    def _add_squeeze(self, x, value):
        ones = [axis - self._pick(0, value.ndim) for axis, size in enumerate(value.shape) if size == 1]
        return self._op("Squeeze", x, squeeze_dims=ones[self._pick(0, 0, 1) :])

    def _add_strided_slice(self, x, value):
        count = self._rng.integers(1, value.ndim + 1)
        begin, end = self._rng.integers(-4, 5, (2, count)).tolist()
        masks = {name: int(self._rng.integers(2**count)) for name in ("begin_mask", "end_mask")}
        for name in ("shrink_axis_mask", "new_axis_mask", "ellipsis_mask"):
            masks[name] = self._pick(0, 0, 1 << int(self._rng.integers(count)))
        return self._op("StridedSlice", x, begin, end, [self._pick(1, 1, 1, 2, -1) for _ in begin], **masks)

    def _add_slice(self, x, value):
        begin = [self._pick(0, size // 2) for size in value.shape]
        return self._op("Slice", x, begin, [self._pick(-1, -1, 1) for _ in begin])

    def _add_split(self, x, value):
        axis, port = self._axis(value.ndim), self._pick(0, 1)
        if self._pick(False, True):
            return self._op("Unpack", x, num=value.shape[axis], axis=axis, port=min(port, value.shape[axis] - 1))
        return self._op("SplitV", x, [1, -1], axis, num_split=2, port=port)

    def _add_join(self, x, value):
        parts = (x, self._operand(value.shape, value.dtype))[:: self._pick(1, -1)]
        if self._pick(False, True):
            return self._op("Pack", *parts, N=2, axis=self._axis(value.ndim + 1))
        return self._op("ConcatV2", *parts, self._axis(value.ndim), N=2)

    def _add_pad(self, x, value):
        widths = (self._rng.integers(2, size=(value.ndim, 2)) * self._rng.integers(2, size=(value.ndim, 1))).tolist()
        kind = self._pick("Pad", "Pad", "PadV2", "REFLECT", "SYMMETRIC")
        if kind == "PadV2":
            return self._op(kind, x, widths, self._noise((), value.dtype))
        return self._op(kind, x, widths) if kind == "Pad" else self._op("MirrorPad", x, widths, mode=kind)

    def _add_repeat(self, x, value):
        if self._pick(False, True):
            return self._op("Tile", x, [self._pick(1, 1, 2) for _ in value.shape])
        return self._op("BroadcastTo", x, [size if size != 1 else 2 for size in (*self._pick((), (1,)), *value.shape)])

    def _add_gather(self, x, value):
        axis = self._axis(value.ndim)
        indices = self._rng.integers(value.shape[axis], size=self._shape(self._pick(0, 1, 1, 2)))
        return self._op("GatherV2", x, np.asarray(indices), axis)

    def _add_along_axis(self, x, value):
        axis, op = self._axis(value.ndim), self._pick("ReverseV2", "Roll", "Cumsum", "ArgMax", "ArgMin", "TopKV2")
        operands = {"ReverseV2": ([axis],), "Roll": (1, axis), "TopKV2": (1,)}.get(op, (axis,))
        return self._op(op, x, *operands)

    def _add_reduction(self, x, value):
        axes = sorted({self._axis(value.ndim) % value.ndim for _ in range(self._pick(1, 1, 2))})
        op = self._pick(*(("Any", "All") if value.dtype == bool else ("Sum", "Sum", "Max", "Min", "Prod")))
        return self._op(op, x, [axis - self._pick(0, value.ndim) for axis in axes], keep_dims=self._pick(False, True))

    def _add_product(self, x, value):
        flip_x, flip_y = self._pick(False, True), self._pick(False, True)
        (depth,) = value.shape[-2:-1] if flip_x else value.shape[-1:]
        shape = (*self._pick((), value.shape[:-2]), *(depth, self._pick(1, 3))[:: -1 if flip_y else 1])
        return self._op("BatchMatMulV2", x, self._operand(shape, value.dtype), adj_x=flip_x, adj_y=flip_y)

    def _add_window(self, x, value):
        _, _, _, channels = value.shape
        x, value = self._op("Cast", x, DstT="float32"), value.astype(np.float32)
        sliding = {"strides": [1, *[self._pick(1, 2)] * 2, 1], "padding": self._pick("SAME", "SAME", "VALID")}
        if self._pick(False, True):
            return self._op(self._pick("MaxPool", "AvgPool"), x, ksize=[1, 2, self._pick(1, 2), 1], **sliding)
        weights = self._noise((self._pick(1, 2), self._pick(1, 3), channels, 2), value.dtype)
        return self._op(self._pick("Conv2D", "DepthwiseConv2dNative"), x, weights, **sliding)

    def _add_branches(self, x, value):
        switch = self._op("Switch", x, self._input((), np.dtype(bool)))
        turned = self._op("Transpose", switch, self._rng.permutation(value.ndim).tolist())
        return self._op("Merge", self._op("Identity", switch[:-1] + "1"), turned, N=2)

    def _earlier_moves(self, x):
        """Return a tensor that `x` comes from, and a function that does the same to another in a branch or loop."""
        before = ancestors([self.graph.node(x)])
        start = self._pick(*[name for name in self._values if self.graph.node(name) in before][-4:])
        after = descendants([self.graph.node(start)])
        nodes = [node for node in before if node in after and node is not self.graph.node(start)]
        if any(node.op in V1_CONTROL_FLOW or is_step_local(node) for node in nodes):
            raise ValueError("they cannot be repeated node by node")

        def again(tensor, flow=None):
            made = {self.graph.output(start): tensor}
            for node in nodes:
                if flow:
                    name = flow.op(
                        node.op, *(made.get(each, each.name) for each in node.inputs), **node.signature.attrs
                    )
                    results = [f"{name}:{port}" for port in range(len(node.outputs))]
                else:
                    functions = map(self.graph.library.definition, self.graph.library.used_by([node]))
                    inputs = [made.get(each, SymbolicTensor.of(each)) for each in node.inputs]
                    results = emit(node.signature, inputs, f"again/{node.name}", list(functions)).outputs
                made.update(zip(node.outputs, results))
            return made[self.graph.output(x)]

        return start, again

    def _tensors(self, *names):
        return [SymbolicTensor.of(self.graph.output(name)) for name in names]

    def _alike(self, name):
        return self._operand(self._values[name].shape, self._values[name].dtype)

    def _add_cond(self, x, _value):
        start, again = self._earlier_moves(x)
        flag, other = self._input((), np.dtype(bool)), self._alike(start)
        if self._pick(False, True):
            return Flow(self.graph).cond(flag, lambda _: [x], lambda flow: [again(other, flow)])[0] + ":0"
        flag, other, x = self._tensors(flag, other, x)
        return graphtool.cond(flag, lambda: again(other), lambda: x).name

    def _add_loop(self, x, _value):
        """Two tensors change places in each iteration, and the moves are applied to one of them."""
        start, again = self._earlier_moves(x)
        count = self._pick(self._input((), "int32", "_count"), self._constant(self._pick(0, 1, 3)))
        is_fed_back = self._values[start].shape == self._values[x].shape
        is_fed_back &= self._values[start].dtype == self._values[x].dtype

        def step(flow, _index, first, second, last):
            return [second, last if is_fed_back else first, again(first, flow)]

        state = start, self._alike(start), x
        if self._pick(False, True):
            return Flow(self.graph).repeat(count, step, *state)[-1] + ":0"
        count, *state = self._tensors(count, *state)
        shapes = [
            graphtool.TensorShape(None if each.shape.dims is None else [None] * len(each.shape)) for each in state
        ]
        return graphtool.while_loop(
            lambda index, *_: index < count,
            lambda index, *state: [index + 1, *step(None, index, *state)],
            [0, *state],
            [graphtool.TensorShape([]), *shapes],
        )[-1].name

    def _add_map(self, x, value):
        start, again = self._earlier_moves(x)
        (rows,) = self._tensors(self._op("Pack", start, self._alike(start), N=2))
        return graphtool.map_fn(again, rows, fn_output_signature=as_dtype(value.dtype)).name
