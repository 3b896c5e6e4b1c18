"""Seeded graphs with all that a rewrite must get right: constants, twins, control edges, state, branches and loops.

Every value is a float32 [2, 3]. A graph reads `x` and `flag`, and adds to the variable `total` once `init` has run.
"""

import random

import numpy as np

from graphtool.graph.function import Function
from graphtool.graph.graph import Graph
from graphtool.opdefs.values import FunctionRef
from graphtool.tensors import dtypes
from tests.builders import add, constant, placeholder

_PAIR = [dtypes.int32, dtypes.float32]
_DEPTH = 2


class Scope:
    """A branch, a loop's body or a function. `pivot` is what its constants wait for."""

    def __init__(self, maker, graph, values, flags=(), pivot=(), depth=0):
        self.maker, self.graph, self.random = maker, graph, maker.random
        self.values, self.flags, self.pivot, self.depth = list(values), list(flags), pivot, depth
        self.awaitable = []

    def op(self, op, *inputs, **attrs):
        return add(self.graph, self.graph.unique_name(op), op, *inputs, **attrs).name

    def const(self, value):
        return constant(self.graph, self.graph.unique_name("c"), value, *self.pivot).name

    def numbers(self, *shape, low=-1):
        return self.const(np.random.default_rng(self.random.randrange(3)).uniform(low, 1, shape).astype(np.float32))

    def pick(self):
        return self.random.choice(self.values[-4:] if self.random.random() < 0.6 else self.values)

    def waits(self):
        return [f"^{self.random.choice(self.awaitable)}"] if self.awaitable and self.random.random() < 0.25 else []

    def grow(self, steps):
        kinds = [self.unary, self.binary, self.identity, self.literal, self.twin, self.parts, self.layer, self.group]
        kinds += [self.reshape, self.image, self.effect] + [self.dropout] * self.maker.has_dropout
        kinds += [self.checked, self.flagged, self.halves, self.weights] * self.maker.has_extras
        kinds += [self.cond, self.cond, self.loop, self.call, self.if_, self.while_] * (self.depth < _DEPTH)
        for _ in range(steps):
            self.values.append(self.random.choice(kinds)())
            if self.graph.node(self.values[-1]).op != "Switch":
                self.awaitable.append(self.graph.node(self.values[-1]).name)
        return self.values[-1]

    def unary(self):
        return self.op(self.random.choice(["Tanh", "Neg", "Sin"]), self.pick(), *self.waits())

    def binary(self):
        return self.op(self.random.choice(["AddV2", "Sub", "Maximum"]), self.pick(), self.pick(), *self.waits())

    def identity(self):
        return self.op(self.random.choice(["Identity", "StopGradient"]), self.pick(), *self.waits())

    def literal(self):
        value = self.op("Cos", self.numbers(2, 3), *self.waits())
        return self.op("Mul", value, self.numbers(2, 3))

    def twin(self):
        value = self.pick()
        return self.op("AddV2", self.op("Sin", value), self.op("Sin", value, *self.waits()))

    def parts(self):
        rows = self.op("Unpack", self.random.choice([self.pick(), self.numbers(2, 3)]), *self.waits(), num=2)
        both = self.op("IdentityN", f"{rows}:1", rows, T=[dtypes.float32] * 2)
        return self.op("Pack", both, f"{both}:1", N=2)

    def layer(self):
        value = self.op(
            "MatMul", self.pick(), self.numbers(3, 3), *self.waits(), transpose_b=self.random.random() < 0.5
        )
        value = self.op("BiasAdd", value, self.numbers(3)) if self.random.random() < 0.5 else value
        self.values += [value] * (self.random.random() < 0.2)
        return self.op("AddV2", self.numbers(3), self.op("Mul", value, self.numbers(1, 3)))

    def image(self):
        layout = {"data_format": self.random.choice(self.maker.layouts)}
        channels = 2 if layout["data_format"] == "NCHW" else 3
        value = self.op("Reshape", self.pick(), self.const([1, 2, 1, 3]))
        op, last = self.random.choice([("Conv2D", channels), ("DepthwiseConv2dNative", 1)])
        value = self.op(op, value, self.numbers(1, 2, channels, last), strides=[1] * 4, padding="SAME", **layout)
        statistics = [*(self.numbers(channels) for _ in range(3)), self.numbers(channels, low=0.5)]
        value = self.op("FusedBatchNormV3", value, *statistics, *self.waits(), U="float32", is_training=False, **layout)
        return self.op("Reshape", self.op("Tanh", self.op("AddV2", value, self.numbers(3))), self.const([2, 3]))

    def dropout(self):
        """At rate 0, so the result is not random."""
        value = self.pick()
        draw = self.op("RandomUniform", self.op("Shape", value), dtype="float32")
        mask = self.op("Cast", self.op("GreaterEqual", draw, self.const(0.0)), SrcT="bool", DstT="float32")
        return self.op("Mul", self.op("Mul", value, self.const(1.0)), mask)

    def checked(self):
        value = self.pick()
        check = self.op("Assert", self.const(True), value, T=[dtypes.float32])
        return self.op("CheckNumerics", value, f"^{check}", message="NaN")

    def flagged(self):
        """A training flag that is off unless it is fed."""
        if self.depth:
            return self.unary()
        name = self.graph.unique_name("is_training")
        add(self.graph, name, "PlaceholderWithDefault", self.const(False), dtype="bool", shape=())
        return self.op("SelectV2", name, self.pick(), self.pick(), T="float32")

    def halves(self):
        """Whole numbers, which float16 does not round."""
        total = self.op("AddV2", *(self.const(np.full((2, 3), number, np.float16)) for number in (1, -2)))
        return self.op("Mul", self.pick(), self.op("Cast", total, SrcT="float16", DstT="float32"))

    def weights(self):
        """Enough of them to be stored as float16, which holds them exactly."""
        wide, narrow = (self.const((np.arange(384, dtype=np.float32) % 5 / 64).reshape(n, -1)) for n in (3, 128))
        return self.op("MatMul", self.op("MatMul", self.pick(), wide), narrow)

    def reshape(self):
        return self.op("Reshape", self.pick(), self.op("Shape", self.pick()))

    def group(self):
        return self.op("Identity", self.pick(), f"^{self.op('NoOp', *self.pivot, *self.waits(), *self.waits())}")

    def effect(self):
        """Additions commute, so the total depends only on which of them run."""
        if self.depth:
            return self.unary()
        update = self.op("AssignAddVariableOp", "total", self.pick(), dtype="float32")
        self.awaitable.append(update)
        return self.op("Identity", self.pick(), f"^{update}")

    def condition(self):
        return self.random.choice([self.const(True), self.op("LogicalNot", self.const(True)), *self.flags])

    def cond(self):
        flag = self.condition()
        switches = [self.op("Switch", source, flag) for source in (flag, self.pick(), self.pick())]
        ends = []
        for port in (0, 1):
            pivot, *values = (f"{switch}:{port}" for switch in switches)
            branch = Scope(self.maker, self.graph, values, [pivot], [f"^{self.op('Identity', pivot)}"], self.depth + 1)
            ends.append(branch.grow(self.random.randrange(4)))
        merge = self.op("Merge", *ends, N=2)
        if self.random.random() < 0.7:
            return merge
        return self.op("AddV2", merge, self.op("Cast", f"{merge}:1", SrcT="int32", DstT="float32"))

    def loop(self):
        frame = {"frame_name": f"loop{next(self.maker.numbers)}"}
        starts = [self.op("Enter", start, **frame) for start in (self.const(0), self.pick())]
        shared, flag = (self.op("Enter", each, is_constant=True, **frame) for each in (self.pick(), self.condition()))
        merges = [self.op("Merge", start, start, N=2) for start in starts]
        limit = Scope(self.maker, self.graph, [], pivot=[f"^{merges[0]}"]).const(self.random.randrange(3))
        go_on = self.op("LoopCond", self.op("Less", merges[0], limit))
        switches = [self.op("Switch", merge, go_on) for merge in merges]
        count, value = (self.op("Identity", f"{switch}:1") for switch in switches)
        # What reads only loop invariants waits for the pivot, as in TensorFlow's own loops.
        shared, flag = (self.op("Identity", each, f"^{count}") for each in (shared, flag))
        body = Scope(self.maker, self.graph, [shared, value], [flag], [f"^{count}"], self.depth + 1)
        for merge, end in zip(merges, (body.op("AddV2", count, body.const(1)), body.grow(3))):
            closing = self.graph.output(self.op("NextIteration", end))
            self.graph.update_node(self.graph[merge], inputs=[self.graph[merge].inputs[0], closing])
        return self.op("Exit", switches[1])

    def function(self, types, compute):
        function = Function.blank(f"f{next(self.maker.numbers)}", self.maker.graph)
        self.graph.library.add(function)
        arguments = [function.add_argument(f"a{index}", dtype).name for index, dtype in enumerate(types)]
        scope = Scope(self.maker, function.body, arguments[-1:], depth=self.depth + 1)
        for index, name in enumerate(compute(scope, *arguments)):
            function.add_result(f"r{index}", function.body.output(name))
        self.graph.library.definition(function.name)
        return FunctionRef(function.name)

    def branch(self):
        return self.function([dtypes.float32], lambda scope, _: [scope.grow(3)])

    def call(self):
        types = {"Tin": [dtypes.float32], "Tout": [dtypes.float32]}
        return self.op("PartitionedCall", self.pick(), *self.waits(), f=self.branch(), **types)

    def if_(self):
        attrs = {"Tcond": "bool", "Tin": [dtypes.float32], "Tout": [dtypes.float32]}
        return self.op(
            "If", self.condition(), self.pick(), then_branch=self.branch(), else_branch=self.branch(), **attrs
        )

    def while_(self):
        cond = self.function(_PAIR, lambda scope, i, _: [scope.op("Less", i, scope.const(2))])
        body = self.function(_PAIR, lambda scope, i, _: [scope.op("AddV2", i, scope.const(1)), scope.grow(2)])
        return self.op("While", self.const(0), self.pick(), T=_PAIR, cond=cond, body=body) + ":1"


class RandomGraph:
    def __init__(self, seed, steps=7, layouts=("NHWC", "NCHW"), has_dropout=False, has_extras=False):
        """`has_extras` adds what only the passes that must be asked for look at."""
        self.has_dropout, self.has_extras = has_dropout, has_extras
        self.random, self.graph, self.layouts, self.numbers = random.Random(seed), Graph(), layouts, iter(range(10**6))
        graph = self.graph
        placeholder(graph, "x", (2, 3))
        placeholder(graph, "flag", (), "bool")
        add(graph, "total", "VarHandleOp", dtype="float32", shape=(2, 3), shared_name="total")
        constant(graph, "zeros", np.zeros((2, 3), np.float32))
        add(graph, "init", "AssignVariableOp", "total", "zeros", dtype="float32")
        add(graph, "read", "ReadVariableOp", "total", dtype="float32")
        if has_extras:
            add(graph, "spare", "VarHandleOp", dtype="float32", shape=(), shared_name="spare")
        scope = Scope(self, graph, ["x"], ["flag"])
        scope.grow(steps)
        add(graph, "y", "AddN", *scope.values[-6:], N=6)
        add(graph, "z", "Identity", "x", "^flag")
        self.fetches = ["y:0", "z:0", graph.output(scope.pick()).name]
        self.outputs = [*self.fetches, "init", "read"]

    def results(self, session, fed=None):
        """Return the fetches and the variable, for each value of the flag."""
        values = []
        for flag in (False, True):
            session.run("init")
            feeds = {"x:0": np.linspace(-1, 2, 6).reshape(2, 3), "flag:0": flag, **(fed or {})}
            values += session.run(self.fetches, feeds)
            values.append(session.run("read:0"))
        return values
