import random

import numpy as np
import pytest

from graphtool import Session
from graphtool.diagnostics import GraphError
from tests.builders import placeholder
from tests.export.harness import exported_ops
from tests.flow_builders import Flow

X = np.arange(1, 7, dtype=np.float32).reshape(3, 2)
FEEDS = {"x": X, "short": -X[:1], "none": X[:0], "places": np.array([2, 0, 2], np.int32), "n": np.array(2, np.int32)}


class Lists(Flow):
    def __init__(self, *, is_static):
        super().__init__()
        for name, value in FEEDS.items():
            placeholder(self.graph, name, value.shape if is_static else (None,) * value.ndim, value.dtype.name)

    def call(self, action, *inputs, **attrs):
        op = action if action == "EmptyTensorList" else f"TensorList{action}"
        kinds = self.graph.library.find_spec(op).attr_kinds
        types = {
            name: dtype for name, dtype in (("element_dtype", "float32"), ("shape_type", "int32")) if name in kinds
        }
        return self.op(op, *inputs, **types, **attrs)


@pytest.mark.parametrize("seed", [*range(20), 40, 50, 90, 96, 98])
def test_random_updates_and_reads(seed):
    """Every read that the executor answers must agree. The elements differ in shape, and some are unset."""
    chance, flow = random.Random(seed), Lists(is_static=seed % 2 == 0)
    shape = chance.choice([-1, [-1, 2], [3, 2]])
    values = ["x"] if shape == [3, 2] else ["x", "x", "short", "none"]
    many = flow.op("Pack", "x", flow.op("Neg", "x"), flow.op("Square", "x"), N=3)
    starts = [
        lambda: flow.call("Reserve", shape, "n"),
        lambda: flow.call("EmptyTensorList", shape, -1),
        lambda: flow.call("FromTensor", many, shape),
        lambda: flow.call("ScatterV2", many, "places", shape, 5),
        lambda: flow.call("Split", "x", -1, np.array([1, 0, 2], np.int64)),
    ]
    updates = [
        lambda items: flow.call("PushBack", items, chance.choice(values)),
        lambda items: flow.call("SetItem", items, "n", chance.choice(values), resize_if_index_out_of_bounds=True),
        lambda items: flow.call("SetItem", items, 0, chance.choice(values)),
        lambda items: flow.call("ScatterIntoExistingList", items, many, [4, 1, 0]),
        lambda items: flow.call("Resize", items, chance.choice(["n", 4])),
        lambda items: flow.call("PopBack", items, shape),
    ]
    items, reads = flow.call("PushBack", starts[seed % 5](), "x"), []
    for _ in range(3):
        items = chance.choice(updates)(items)
        joined = flow.call("ConcatV2", items, shape, np.zeros(0, np.int64))
        reads += [flow.call("GetItem", items, index, shape) for index in (0, 1, "n")]
        reads += [flow.call("Stack", items, shape), flow.call("Gather", items, [1, 1], shape), joined, f"{joined}:1"]
        reads.append(flow.call("Length", items))
    answered = [tensor for tensor in map(flow.graph.output, reads) if is_answered(flow.graph, tensor)]
    assert len(answered) > 3
    exported_ops(flow.graph, answered, FEEDS)


def is_answered(graph, tensor):
    try:
        Session(graph, fast_paths=False).run(tensor, FEEDS)
    except GraphError:
        return False
    return True


@pytest.mark.parametrize("is_static", [False, True])
def test_a_list_with_nothing_set_has_the_shape_that_the_run_gives(is_static):
    flow = Lists(is_static=is_static)
    items = flow.call("Reserve", flow.op("Shape", "x"), "n")
    reads = [flow.call("Stack", items, -1), flow.call("GetItem", items, 1, -1)]
    exported_ops(flow.graph, list(map(flow.graph.output, reads)), FEEDS)


def test_a_loop_may_collect_elements_of_different_shapes():
    flow = Lists(is_static=True)

    def body(inner, index, x, items):
        written = inner.op("TensorListSetItem", items, index, x, element_dtype="float32")
        return [inner.op("ConcatV2", x, "short", 0, N=2), written]

    _, items = flow.repeat("n", body, "x", flow.call("Reserve", -1, "n"))
    joined = flow.call("ConcatV2", items, -1, np.zeros(0, np.int64))
    assert exported_ops(flow.graph, [flow.graph.output(joined)], FEEDS)["Loop"] == 1
