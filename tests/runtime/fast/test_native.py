"""What small random graphs do not reach in the compiled kernels: large sizes, extreme values and threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from graphtool.graph.graph import Graph
from graphtool.runtime.session import Session
from tests.builders import add, constant, placeholder
from tests.ops.node_harness import assert_close, noise

pytest.importorskip("llvmlite")

from graphtool.runtime.fast.native import team
from graphtool.runtime.fast.native.functions import FUNCTIONS

pytestmark = pytest.mark.parametrize("backend", ["compiled"], indirect=True)

_SIZES = np.geomspace(1e-44, 3e38, 1500)
VALUES = np.float32([0, np.nan, np.inf, -np.inf, *_SIZES, *-_SIZES, *np.linspace(-110, 95, 3000)])


def plain_and_fast(graph, feeds):
    session = Session(graph)
    first, _, third = (session.run("y:0", feeds) for _ in range(3))
    return first, third


@pytest.mark.parametrize("op", FUNCTIONS)
def test_functions_over_the_whole_range_of_floats(op, backend, replays):
    graph, x, other = Graph(), VALUES[None], np.random.default_rng(0).permutation(VALUES)
    arity = len(graph.library.find_spec(op).inputs)
    add(graph, "result", op, *[placeholder(graph, name).name for name in ("x", "other")][:arity])
    add(graph, "y", "Neg", "result")
    plain, fast = plain_and_fast(graph, {"x": x, "other": other})
    np.testing.assert_allclose(fast, plain, rtol=1e-6, atol=1e-44)
    assert replays[-1].is_compiled


def residual_layer(op, weights, **attrs):
    graph = Graph()
    placeholder(graph, "x")
    add(
        graph, "product", op, "x", constant(graph, "w", weights / np.float32(weights[..., 0].size ** 0.5)).name, **attrs
    )
    add(graph, "biased", "BiasAdd", "product", constant(graph, "b", noise(weights.shape[-1])).name)
    add(graph, "sum", "AddV2", "biased", placeholder(graph, "shortcut").name)
    add(graph, "y", "Relu", "sum")
    return graph


@pytest.mark.parametrize(
    ("rows", "depth", "channels"), [(1, 3000, 300), (37, 4099, 70), (3001, 5, 33), (300, 700, 500)]
)
def test_products_that_are_cut_into_passes_and_tasks(rows, depth, channels, backend, replays):
    feeds = {"x": noise(rows, depth), "shortcut": noise(rows, channels)}
    assert_close(*plain_and_fast(residual_layer("MatMul", noise(depth, channels)), feeds))
    assert replays[-1].is_compiled


def test_a_deep_convolution(backend, replays):
    graph = residual_layer("Conv2D", noise(3, 3, 301, 70), strides=[1] * 4, padding="SAME")
    assert_close(*plain_and_fast(graph, {"x": noise(2, 7, 9, 301), "shortcut": noise(2, 7, 9, 70)}))
    assert replays[-1].is_compiled


def test_sessions_on_several_threads_share_the_helpers_and_always_agree(backend, monkeypatch):
    monkeypatch.setattr(team, "thread_count", lambda: 4)
    team._invitations.cache_clear()
    graph = residual_layer("MatMul", noise(2100, 130))

    def distinct_results(rows):
        session, feeds = Session(graph), {"x": noise(rows, 2100), "shortcut": noise(rows, 130)}
        plain, _, *fast = (session.run("y:0", feeds) for _ in range(20))
        assert_close(fast[0], plain)
        return len({result.tobytes() for result in fast})

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(distinct_results, (100, 110, 120))) == [1, 1, 1]
