"""Later steps, in ONNX Runtime, agree with plain NumPy."""

import base64
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import onnx
import pytest

import graphtool
from graphtool import Graph, GraphError, Session, proto
from graphtool.export import engine
from graphtool.export.engine import Engine
from graphtool.opdefs.registry import find_op
from graphtool.ops.registry import ops_with_onnx_rule
from graphtool.tensors.codec import encode_tensor
from tests.builders import add, constant, counting_loop, placeholder
from tests.export.compositions import PLAIN_AND_ODD_FEEDS, Composition, assert_same
from tests.export.fusions.test_recurrent import gru, lstm, recurrence
from tests.fuzzing import rounds
from tests.ops.test_recorded import RECORDED, TOLERANCES, arrays
from tests.runtime.fast.random_graphs import RandomGraph
from tests.runtime.test_scenarios import SCENARIOS, replay

MODELS = Path(__file__).parents[3] / "samples" / "models"
rng = np.random.default_rng(0)


def noise(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def agree(graph, fetches, all_feeds, tolerance=1e-4):
    plain, fast = Session(graph, fast_paths=False), Session(graph)
    for feeds in all_feeds:
        for got, wanted in zip(fast.run(fetches, feeds), plain.run(fetches, feeds)):
            np.testing.assert_allclose(got, wanted, tolerance, tolerance, strict=True)
    return fast


@pytest.fixture
def dense():
    graph = Graph()
    placeholder(graph, "x", (None, 8))
    constant(graph, "w", noise(8, 8))
    add(graph, "product", "MatMul", "x", "w")
    add(graph, "y", "Relu", "product")
    return graph


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs(seed, engine_runs):
    case = RandomGraph(seed)
    agree(case.graph, case.fetches, [case.feeds() for _ in range(6)])
    assert engine_runs


@pytest.mark.parametrize("first_seed", range(0, 15, 5))
def test_compositions_under_changing_sizes_and_variables(first_seed, engine_runs):
    for seed in range(first_seed, first_seed + 5):
        case = Composition(seed, has_variables=True)
        plain, fast = Session(case.graph, fast_paths=False), Session(case.graph)
        for step, kind in enumerate([{}] * 3 + PLAIN_AND_ODD_FEEDS * 3):
            feeds = case.feeds(**kind)
            for session in (plain, fast) if step % 7 == 0 else ():
                session.run(case.assignments, feeds)
            try:
                wanted = plain.run(case.fetches, feeds)
            except GraphError:
                with pytest.raises(GraphError):
                    fast.run(case.fetches, feeds)
            else:
                assert_same(fast.run(case.fetches, feeds), wanted)
    assert engine_runs


@pytest.mark.parametrize("cases", [each for each in RECORDED if each.id.partition("-")[2] in ops_with_onnx_rule()])
def test_recorded_ops(cases, engine_runs):
    """Each case meets an engine that was built on other values, so the first comparison with NumPy hides nothing."""
    for case in cases[:: 1 + len(cases) // len(rounds(4))]:
        node, inputs = proto.NodeDef.FromString(base64.b64decode(case["node"])), arrays(case["inputs"])
        if not case["outputs"] or not case["compares_values"] or "seed2" in node.attr:
            continue
        graph, feeds = Graph(), {}
        spec = find_op(node.op)
        for slot, (dtype, array) in enumerate(zip(spec.signature(spec.make_attrs(node.attr)).input_dtypes, inputs)):
            if slot and array.dtype.kind != "f":
                add(graph, f"x{slot}", "Const", value=encode_tensor(array, dtype), dtype=dtype)
            else:
                feeds[placeholder(graph, f"x{slot}", dtype=dtype).name] = array
        sources = [graph.output(f"x{slot}") for slot in range(len(inputs))]
        fetches, session = graph.add_node("node", node.op, sources, node.attr).outputs, Session(graph)
        first = session.run(fetches, feeds)
        tame = {name: np.nan_to_num(x, posinf=1, neginf=-1) if x.dtype.kind == "f" else x for name, x in feeds.items()}
        for _ in range(2):
            session.run(fetches, tame)
        for got, wanted in zip(session.run(fetches, feeds), first):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            if wanted.dtype.kind == "f":
                tolerance = max(case["tolerance"] or 0, TOLERANCES.get(wanted.dtype.name, 1e-7))
                np.testing.assert_allclose(got, wanted, tolerance, tolerance)
            else:
                assert str(got.tolist()) == str(wanted.tolist())


@pytest.mark.parametrize("scenario", SCENARIOS[1::3])
def test_recorded_sessions(scenario, engine_runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = Session(Graph.from_graph_def(base64.b64decode(scenario["graph"])), allow_io=True)
    for step in scenario["steps"]:
        replay(session, step)


def test_changing_sizes_become_symbolic_and_empty_ones_stay_with_numpy(dense, engine_runs):
    agree(dense, ["y:0"], [{"x": noise(rows, 8)} for rows in (2, 2, 2, 2, 3, 4, 5, 0, 6, 7)])
    assert len(set(engine_runs)) == 2 and engine_runs[-1] is engine_runs[-3]


def test_a_nan_in_a_feed_stays_with_numpy(engine_runs):
    graph = Graph()
    placeholder(graph, "x", (1, 1, 4, 1))
    add(graph, "y", "MaxPool", "x", ksize=[1, 1, 2, 1], strides=[1, 1, 2, 1], padding="VALID")
    odd = np.float32([np.nan, 1, 2, np.nan]).reshape(1, 1, 4, 1)
    agree(graph, ["y:0"], [{"x": x} for x in (*noise(4, 1, 1, 4, 1), odd)])
    assert len(engine_runs) == 1


def test_a_region_splits_around_what_cannot_export(dense, engine_runs):
    add(dense, "odd", "Lgamma", "y")
    add(dense, "wide", "Cast", "odd", SrcT="float32", DstT="float64")
    add(dense, "refused", "Atan", "wide")  # It has a rule, but not for this dtype.
    add(dense, "z", "Tanh", "refused")
    agree(dense, ["z:0"], [{"x": noise(2, 8)} for _ in range(8)])
    assert len(set(engine_runs)) == 3


def test_an_error_in_a_later_step_names_its_node(engine_runs):
    graph = Graph()
    placeholder(graph, "ids", (2,), "int32")
    constant(graph, "table", noise(5, 3))
    add(graph, "rows", "Gather", "table", "ids", Tparams="float32", Tindices="int32")
    session = agree(graph, ["rows:0"], [{"ids": [0, 4]}] * 4)
    assert engine_runs
    for wrong in (-1, 5):
        with pytest.raises(GraphError, match="rows"):
            session.run(["rows:0"], {"ids": [0, wrong]})


def test_a_size_that_a_feed_decides_stays_under_the_tensor_limit(engine_runs):
    graph = Graph()
    placeholder(graph, "size", (1,), "int32")
    constant(graph, "one", np.float32(1))
    add(graph, "ones", "Fill", "size", "one", T="float32")
    add(graph, "y", "Tanh", "ones")
    session = agree(graph, ["y:0"], [{"size": [4]}] * 8)
    with graphtool.tensor_limit(2**20), pytest.raises(GraphError, match="ones"):
        session.run(["y:0"], {"size": [2**22]})


def test_a_saved_model_is_one_engine_and_follows_its_variables(engine_runs):
    model = graphtool.load(MODELS / "head")
    signature = model.meta.signature_def["serving_default"]
    ((key, info),) = signature.inputs.items()
    fetches, feeds = sorted(signature.outputs), {key: noise(2, info.tensor_shape.dim[1].size)}
    session = agree(model, fetches, [feeds] * 5)
    assert len(engine_runs) == 2 and len(set(engine_runs)) == 1
    plain = Session(model, fast_paths=False, resources=session.resources)
    for _ in range(5):
        for cell in session.resources.values():
            cell.value = noise(*cell.value.shape)
        for got, wanted in zip(session.run(fetches, feeds), plain.run(fetches, feeds)):
            np.testing.assert_allclose(got, wanted, 1e-4, 1e-5)
    assert len(engine_runs) > 2


def test_a_training_step_sees_each_update(engine_runs):
    with Graph().as_default() as graph:
        weights = graphtool.Variable(noise(4), name="w")
        step = weights.assign_sub(graphtool.raw_ops.Tanh(x=weights * 2.0) * 0.1)
        start = graphtool.global_variables_initializer()
    results = []
    for fast_paths in (False, True):
        session = Session(graph, fast_paths=fast_paths)
        session.run(start)
        for _ in range(8):
            session.run(step)
        results.append(session.run(weights))
    np.testing.assert_allclose(*results, 1e-5)
    assert engine_runs


@pytest.fixture
def loop():
    graph = Graph()
    for name in ("start", "limit", "step"):
        placeholder(graph, name, (), "float32")
    counting_loop(graph, "loop", "start", "limit", "step")
    return graph


def test_a_whole_loop_is_one_call(loop, engine_runs):
    agree(loop, ["loop/exit:0"], [{"start": 0, "limit": limit, "step": 1} for limit in (5, 6, 7, 200, 0)])
    assert [engine.has_loops for engine in engine_runs] == [True, True]


def test_a_loop_that_turns_endless_is_stopped(loop, engine_runs, monkeypatch):
    session = agree(loop, ["loop/exit:0"], [{"start": 0, "limit": 5, "step": 1}] * 4)
    monkeypatch.setattr("graphtool.runtime.fast.onnx.region.USUAL_SECONDS", 0.01)
    monkeypatch.setattr("graphtool.runtime.limits.USUAL_SECONDS", 0)
    monkeypatch.setattr("graphtool.runtime.limits.USUAL_ITERATIONS", 100)
    with pytest.raises(GraphError, match="endless"):
        session.run(["loop/exit:0"], {"start": 0, "limit": 5, "step": 0})
    assert len(engine_runs) == 1


@pytest.mark.parametrize("fault", [lambda *_: 1 / 0, lambda *_: [np.zeros((2, 8), np.float32)]])
def test_a_runtime_that_fails_or_disagrees_is_not_used(dense, engine_runs, monkeypatch, fault):
    monkeypatch.setattr(Engine, "run", fault)
    agree(dense, ["y:0"], [{"x": noise(2, 8)} for _ in range(6)])
    assert not engine_runs


def test_a_loop_with_its_lists_is_one_call(engine_runs):
    with Graph().as_default() as graph:
        x = graphtool.placeholder("float32", [6, 3], name="x")
        ops, like = graphtool.raw_ops, {"element_shape": [3], "element_dtype": "float32"}
        rows = ops.TensorListFromTensor(tensor=x, element_shape=[3])

        def body(index, results):
            row = ops.Tanh(x=ops.TensorListGetItem(input_handle=rows, index=index, **like))
            return index + 1, ops.TensorListSetItem(input_handle=results, index=index, item=row)

        _, results = graphtool.while_loop(lambda i, _: i < 6, body, [0, ops.TensorListReserve(num_elements=6, **like)])
        y = ops.TensorListStack(input_handle=results, **like)
    agree(graph, [y.name], [{"x": noise(6, 3)} for _ in range(5)])
    assert [engine.has_loops for engine in engine_runs] == [True, True]


@pytest.mark.parametrize("is_looped", [False, True])
@pytest.mark.parametrize("op", ["MaxPool", "TopKV2"])
def test_a_nan_that_arises_inside_is_ranked_as_in_the_first_step(engine_runs, op, is_looped):
    ops, window = graphtool.raw_ops, {"ksize": [1, 1, 2, 1], "strides": [1, 1, 2, 1], "padding": "VALID"}

    def largest(x):
        return ops.MaxPool(input=x, **window) if op == "MaxPool" else ops.TopKV2(input=x, k=2).values

    with Graph().as_default() as graph:
        x = graphtool.placeholder("float32", [1, 4, 4, 16], name="x")
        if is_looped:  # The NaN comes round from the iteration before.
            state = [0, x, largest(x)]
            y = graphtool.while_loop(lambda i, *_: i < 2, lambda i, x, _: (i + 1, ops.Log(x=x), largest(x)), state)[2]
        else:
            y = ops.Tanh(x=largest(ops.Log(x=x)))
    agree(graph, [y.name], [{"x": x} for x in (*np.abs(noise(8, 1, 4, 4, 16)), noise(1, 4, 4, 16))])
    assert engine_runs


def test_an_infinity_stays_with_numpy_only_before_a_pool(dense, engine_runs):
    feeds = [{"x": x} for x in (*noise(4, 2, 8), np.float32([[np.inf, 0] * 4, [0, -np.inf] + [1] * 6]))]
    agree(dense, ["y:0"], feeds)
    assert len(engine_runs) == 2
    constant(dense, "k", 3)
    add(dense, "top", "TopKV2", "y", "k")
    agree(dense, ["top:0"], feeds)
    assert len(engine_runs) == 3


def test_bad_feeds_do_not_end_the_hand_over(dense, engine_runs):
    placeholder(dense, "z", (None, 8))
    add(dense, "sum", "AddV2", "y", "z")
    session = agree(dense, ["sum:0"], [{"x": noise(rows, 8), "z": noise(rows, 8)} for rows in range(2, 8)])
    for _ in range(5):
        with pytest.raises(GraphError, match="sum"):
            session.run(["sum:0"], {"x": noise(2, 8), "z": noise(3, 8)})
    before = len(engine_runs)
    session.run(["sum:0"], {"x": noise(2, 8), "z": noise(2, 8)})
    assert len(engine_runs) == before + 1


@pytest.mark.parametrize(("cell", "states", "op"), [(lstm, 2, "LSTM"), (gru, 1, "GRU")])
def test_a_recurrent_op_survives_a_sequence_that_becomes_empty(cell, states, op, engine_runs, monkeypatch):
    opened = Mock(wraps=engine.open_session)
    monkeypatch.setattr(engine, "open_session", opened)
    to_end = {"end_mask": 3, "Index": "int32"}
    cut = [("StridedSlice", name, begin, [0, 0], [1, 1], to_end) for name, begin in (("x", [1, 1]), ("start", [1, 0]))]
    graph, fetches = recurrence(cell, states, inputs=cut)
    sizes = [(3, 3), (4, 4)] * 3 + [(1, 3), (3, 1)]
    agree(graph, fetches[1:], [{"x": noise(steps, rows, 3), "start": noise(rows, 3)} for steps, rows in sizes])
    assert engine_runs
    assert op in {node.op_type for node in onnx.load_from_string(opened.call_args.args[0]).graph.node}


def test_small_probabilities_stay_above_zero(engine_runs):
    graph = Graph()
    placeholder(graph, "x", (3,))
    add(graph, "y", "Sigmoid", "x")
    session = agree(graph, ["y:0"], [{"x": noise(3)}] * 3)
    np.testing.assert_allclose(session.run(["y:0"], {"x": [-18, -30, -60]})[0], np.exp([-18, -30, -60]), 1e-5)
    assert engine_runs
