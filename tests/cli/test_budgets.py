"""Small files that ask for much. The budgets are lowered here, and `benchmarks/bounded.py` measures the real ones."""

import signal
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from graphtool import Graph, GraphError, Session, optimize
from graphtool.graph.size import stored_bytes
from graphtool.inference import engine
from graphtool.model import inlining
from graphtool.rewrite import budget as folding_budget
from graphtool.rewrite.freezing import constant_readers
from graphtool.runtime import budget
from graphtool.runtime.planning import compiler
from graphtool.system import watchdog
from tests import costly_files as costly
from tests.builders import add, constant, placeholder
from tests.rewriting import ops

needs_timer = pytest.mark.skipif(sys.platform == "win32", reason="needs a timer signal")
RUN = "run g.pb --random-feeds --fetch y"
OPTIMIZE = "optimize g.pb --output y -o out.pb"
FREEZE = "freeze g.pb --output y -o out.pb"
RUNNING = [RUN, "diff g.pb g.pb --run", "validate g.pb --run", "extract g.pb --output y -o out.pb --check"]


@pytest.fixture
def answer(cli, monkeypatch):
    monkeypatch.setattr(compiler, "_INSTANCE_BYTES", 0)
    monkeypatch.setattr(constant_readers, "_COPIED_BYTES", 0)
    monkeypatch.setattr(constant_readers, "_COPIED_BYTES_PER_BYTE", 2)

    def run(make, command, status):
        costly.write(make, Path("g"))
        return cli(*command.split(), status=status).output

    return run


@pytest.mark.parametrize(
    ("make", "command"),
    [
        (partial(costly.doubling_calls, 17), FREEZE),
        (partial(costly.doubling_calls, 17), "view g.pb --inline -o out.dot"),
        (partial(costly.doubling_calls_of_a_wide_node, 10), FREEZE),
        (partial(costly.doubling_calls_of_a_long_attr, 12), FREEZE),
        (costly.doubling_generic_calls, FREEZE),
        (costly.endless_instances, RUN),
        (costly.deepening_instances, RUN),
        (costly.permuted_instances, RUN),
        (costly.permuted_handles, "repair g.pb -o out.pb"),
        (costly.long_lists, "inspect g.pb"),
        (costly.long_list_argument, RUN),
        (partial(costly.whole_lists_as_inputs, 2**10), "validate g.pb"),
    ],
)
def test_work_that_grows_past_the_file_is_refused(answer, make, command):
    assert "error[too-large]" in answer(make, command, 1)


def test_optimize_leaves_calls_that_would_grow_too_much(answer):
    assert "the calls stay" in answer(partial(costly.doubling_calls, 17), OPTIMIZE, 0)


def test_a_larger_model_may_inline_more(monkeypatch):
    monkeypatch.setattr(inlining, "_FREE_NODES", 0)
    monkeypatch.setattr(inlining, "_NODES_PER_BYTE", 0.1)
    small, large = costly.doubling_calls(7), costly.doubling_calls(7)
    constant(large, "weights", np.arange(2000, dtype=np.float32))
    with pytest.raises(GraphError, match="over the limit"):
        inlining.inline_calls(large.clone(), original=small)
    assert len(inlining.inline_calls(large)) == 255


@pytest.mark.parametrize("make", [costly.doubling_rank, costly.squaring_size])
def test_impossible_shapes_become_unknown(make):
    graph = make()
    inference = engine.Inference(graph).cover(graph)
    shapes = [fact.dims or () for node in graph for fact in inference.facts(node)]
    assert all(len(dims) <= 254 and all((size or 0) < 2**63 for size in dims) for dims in shapes)


def test_functions_are_inferred_again_only_within_a_budget(monkeypatch):
    def known():
        graph = costly.doubling_calls(0)
        for size in range(1, 30):
            placeholder(graph, f"x{size}", (size,))
            add(graph, f"y{size}", "PartitionedCall", f"x{size}", **graph["y"].attrs)
        inference = engine.Inference(graph).cover(graph)
        return sum(inference.fact(graph.output(f"y{size}")).dims == (size,) for size in range(1, 30))

    assert known() == 29
    monkeypatch.setattr(engine, "_WORK_OF_REVISITS", 50)
    monkeypatch.setattr(engine, "_WORK_PER_FIRST_VISIT", 0)
    assert 0 < known() < 29


@pytest.mark.parametrize(
    ("make", "op"),
    [(partial(costly.long_folding_chain, 12), "Sin"), (partial(costly.doubling_calls_of_a_layer, 3), "Mul")],
)
def test_folding_stops_at_its_memory(answer, monkeypatch, make, op):
    assert op not in ops(optimize(make(), "y"))
    monkeypatch.setattr(folding_budget, "BYTES", 2**22)
    assert "stay unfolded" in answer(make, OPTIMIZE, 0)
    assert op in ops(Graph.from_graph_def(Path("out.pb").read_bytes()))


@needs_timer
@pytest.mark.parametrize("make", [costly.slow_folding_chain, costly.integer_products])
def test_folding_stops_at_its_time(answer, monkeypatch, make):
    monkeypatch.setattr(folding_budget, "SECONDS", 0.05)
    assert "stay unfolded" in answer(make, OPTIMIZE, 0)


@needs_timer
@pytest.mark.parametrize("command", RUNNING)
@pytest.mark.parametrize("make", [costly.large_convolution, costly.doubling_branches, costly.nested_loops])
def test_running_a_small_model_stops_at_its_time(answer, monkeypatch, make, command):
    monkeypatch.setattr(budget, "watchdog", lambda _seconds, memory: watchdog.watchdog(0.1, memory))
    assert "error[timeout]" in answer(make, command, 1)


@pytest.mark.parametrize("make", [partial(costly.large_decomposition, 3000), partial(costly.integer_products, 1, 3000)])
def test_one_long_native_call_is_not_begun(answer, make):
    assert "would take more than 12 s" in answer(make, RUN, 1)


@needs_timer
@pytest.mark.parametrize("make", [costly.many_large_constants, costly.many_large_fills, costly.many_large_inputs])
def test_running_a_small_model_stops_at_its_memory(answer, monkeypatch, make):
    monkeypatch.setattr(budget, "_MEMORY_BYTES", -1)  # The peak of the tests' process is unknown.
    assert "together" in answer(partial(make, elements=2**22), RUN, 1)
    answer(partial(make, 4, 2**22), f"{RUN} --max-tensor-size 1G", 0)


@needs_timer
def test_a_limit_of_the_user_or_real_data_lifts_the_budget(answer, monkeypatch):
    monkeypatch.setattr(budget, "watchdog", lambda *_: watchdog.watchdog(-1))
    make = partial(costly.integer_products, 1, 8)
    answer(make, RUN, 1)
    for option in ("--timeout 100", "--timeout 0", "--max-iterations 0", "--repeat 2", "--allow-io"):
        answer(make, f"{RUN} {option}", 0)
    np.save("c.npy", np.ones((100, 100), np.int32))
    answer(partial(costly.integer_products, 1, 100), f"{RUN} --feed c=c.npy", 0)


@needs_timer
def test_a_watchdog_stops_its_timer():
    with pytest.raises(watchdog.Overspent), watchdog.watchdog(0.05):
        Session(costly.doubling_calls(40), max_iterations=0).run("y:0", {"x:0": 1})
    assert signal.getitimer(signal.ITIMER_PROF) == (0, 0)
    assert not watchdog.is_watched()


def test_the_stored_size_is_near_that_of_the_file():
    graph = costly.many_large_fills()
    assert stored_bytes(graph, 10**6) == pytest.approx(graph.as_graph_def().ByteSize(), rel=0.2)
    assert stored_bytes(graph, 100) == 100
