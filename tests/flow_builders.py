"""v1 conds, loops and TensorArrays, wired as TensorFlow 1 wires them, and seeded programs made of those."""

import random

import numpy as np

from graphtool.graph.graph import Graph
from tests.builders import add, constant, placeholder


class Flow:
    """The top level, a branch or a loop. It brings in what its ops read from outside, as TensorFlow's contexts do."""

    def __init__(self, graph=None, outer=None, bring=None):
        self.graph, self.outer, self.bring = graph or Graph(), outer, bring
        self.pivot = []
        self.home = outer.home if outer else {}
        self.brought = {}

    def raw(self, op, *inputs, name=None, **attrs):
        node = add(self.graph, name or self.graph.unique_name(op.lstrip("_")), op, *inputs, **attrs)
        self.home[node.name] = self
        return node.name

    def inside(self, tensor):
        if self.outer is None or tensor.startswith("^") or self.home.get(tensor.split(":")[0]) is self:
            return tensor
        if tensor not in self.brought:
            self.brought[tensor] = self.bring(self, self.outer.inside(tensor))
        return self.brought[tensor]

    def op(self, op, *inputs, **attrs):
        tensors = [self.inside(each if isinstance(each, str) else self.const(each)) for each in inputs]
        is_loose = all(self.graph.node(each).op == "Enter" for each in tensors)
        return self.raw(op, *tensors, *(self.pivot if is_loose else ()), **attrs)

    def const(self, value):
        name = constant(self.graph, self.graph.unique_name("c"), value, *self.pivot).name
        self.home[name] = self
        return name

    def cond(self, flag, *branches):
        """The branches are in the order of a Switch's ports: else, then. An int32 `flag` makes a case."""
        flag = self.op("Identity", flag)
        is_case = self.graph.output(flag).dtype.name == "int32"
        op, attrs = ("_SwitchN", {"num_outs": len(branches)}) if is_case else ("Switch", {})
        first, ends = self.raw(op, flag, flag, **attrs), []
        for port, build in enumerate(branches):
            branch = Flow(self.graph, self, lambda inner, x, port=port: f"{inner.raw(op, x, flag, **attrs)}:{port}")
            branch.pivot = ["^" + branch.raw("Identity", f"{first}:{port}")]
            ends.append([branch.inside(each) for each in build(branch)])
        return [self.raw("Merge", *each, N=len(each)) for each in zip(*ends)]

    def loop(self, test, body, *starts):
        frame = {"frame_name": self.graph.unique_name("Enter")}
        inner = Flow(self.graph, self, lambda loop, x: loop.raw("Enter", x, is_constant=True, **frame))
        starts = [self.op("Identity", start) for start in starts]
        merges = [inner.raw("Merge", *[inner.raw("Enter", start, **frame)] * 2, N=2) for start in starts]
        inner.pivot = [f"^{merges[0]}"]
        goes_on = inner.op("LoopCond", test(inner, *merges))
        switches = [inner.raw("Switch", merge, goes_on) for merge in merges]
        state = [inner.raw("Identity", f"{switch}:1") for switch in switches]
        inner.pivot = [f"^{state[0]}"]
        for merge, end in zip(map(self.graph.node, merges), body(inner, *state), strict=True):
            self.graph.update_node(merge, inputs=[merge.inputs[0], self.graph.output(inner.op("NextIteration", end))])
        return [self.raw("Exit", switch) for switch in switches]

    def repeat(self, count, body, *starts):
        """Run `body(flow, index, *state)` `count` times, and return the state."""

        def step(flow, index, *state):
            return [flow.op("AddV2", index, 1), *body(flow, index, *state)]

        return self.loop(lambda flow, index, *_: flow.op("Less", index, count), step, 0, *starts)[1:]

    def array(self, size, version=3, **attrs):
        """Return the handle and the flow."""
        handle = self.op(f"TensorArrayV{version}", size, dtype="float32", **attrs)
        return handle, f"{handle}:1" if version == 3 else self.const(np.float32(0))

    def write(self, handle, index, value, flow, version=3):
        return self.op(f"TensorArrayWriteV{version}", handle, index, value, flow, T="float32")

    def read(self, handle, index, flow, version=3):
        return self.op(f"TensorArrayReadV{version}", handle, index, flow, dtype="float32")

    def unstack(self, handle, count, value, flow):
        return self.op("TensorArrayScatterV3", handle, self.range(count), value, flow, T="float32")

    def stack(self, handle, flow, **attrs):
        indices = self.range(self.op("TensorArraySizeV3", handle, flow))
        return self.op("TensorArrayGatherV3", handle, indices, flow, dtype="float32", **attrs)

    def range(self, count):
        return self.op("Range", 0, count, 1)


def with_inputs():
    """Return a top level with `x` of [3, 2], the bool `flag` and the count `n`."""
    flow = Flow()
    placeholder(flow.graph, "x", (3, 2))
    placeholder(flow.graph, "flag", (), "bool")
    placeholder(flow.graph, "n", (), "int32")
    return flow


FEEDS = [
    {"x": np.linspace(-1, 2, 6, dtype=np.float32).reshape(3, 2), "flag": np.array(flag), "n": np.array(n, np.int32)}
    for flag, n in ((True, 0), (False, 1), (True, 3))
]


def random_program(seed):
    """Return a graph of nested conds, cases, loops and arrays. Every value is a [3, 2], as is the result `y`."""
    chance, top = random.Random(seed), with_inputs()

    def grow(flow, values, depth):
        values = list(values)
        for _ in range(chance.randrange(1, 4)):
            values += chance.choice(kinds if depth < 3 else kinds[:2])(flow, values, depth + 1)
        return values[-1]

    def unary(flow, values, depth):
        return [flow.op(chance.choice(["Tanh", "Neg", "Sin"]), chance.choice(values))]

    def binary(flow, values, depth):
        other = chance.choice([*values, np.float32(chance.random())])
        return [flow.op(chance.choice(["AddV2", "Sub"]), chance.choice(values), other)]

    def test(flow, values):
        return chance.choice([lambda: "flag", lambda: flow.op("Less", flow.op("Sum", values[-1], [0, 1]), 0.3)])()

    def branches(count, values, depth):
        width = chance.randrange(1, 3)

        def branch(flow):
            common = grow(flow, values, depth)
            return [common, flow.op("Sub", common, chance.choice(values))][:width]

        return [branch] * count

    def cond(flow, values, depth):
        return flow.cond(test(flow, values), *branches(2, values, depth))

    def case(flow, values, depth):
        return flow.cond("n", *branches(3, values, depth + 1))

    def loop(flow, values, depth):
        def body(inner, _, first, second):
            return [grow(inner, [*values, first, second], depth), first]

        return flow.repeat(chance.choice(["n", 2]), body, *chance.choices(values, k=2))

    def scan(flow, values, depth):
        source, read = flow.array(3, clear_after_read=False)
        read = flow.unstack(source, 3, chance.choice(values), read)
        is_dynamic, skips = chance.random() < 0.3, chance.random() < 0.3
        target, written = flow.array(0 if is_dynamic else 3, dynamic_size=is_dynamic, element_shape=(2,))
        is_reversed = chance.random() < 0.3

        def body(inner, index, state, written):
            index = inner.op("Sub", 2, index) if is_reversed else index
            state = grow(inner, [*values, inner.op("AddV2", state, inner.read(source, index, read))], depth)

            def write(where):
                return [where.write(target, index, where.op("Sum", state, 0), written)]

            if skips and not is_dynamic:
                return [state, *inner.cond(test(inner, [state]), lambda _: [written], write)]
            return [state, *write(inner)]

        state, written = flow.repeat(3, body, chance.choice(values), written)
        return [state, flow.stack(target, written)]

    kinds = [unary, binary, cond, cond, case, loop, loop, scan]
    first = grow(top, ["x"], 0)
    top.op("AddV2", first, grow(top, ["x", first], 0), name="y")
    return top.graph
