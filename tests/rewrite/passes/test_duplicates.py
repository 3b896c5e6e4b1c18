import numpy as np

from graphtool import optimize
from tests.builders import add, constant, placeholder
from tests.rewriting import inputs_of, ops, starting


def test_equal_chains_become_one():
    graph = starting()
    for side in "ab":
        add(graph, side, "Mul", "x", constant(graph, f"{side}/c", 2.0).name)
    add(graph, "y", "Sub", "a", "b")
    assert inputs_of(optimize(graph, "y")["y"]) == ["a:0", "a:0"]


def test_draws_placeholders_and_reads_of_refs_stay_apart():
    graph = starting()
    placeholder(graph, "other", (2,))
    constant(graph, "size", [2])
    add(graph, "v", "VariableV2", dtype="float32", shape=(2,))
    for side in "ab":
        add(graph, f"{side}/draw", "RandomUniform", "size", dtype="float32")
        add(graph, f"{side}/read", "Neg", "v")
    add(graph, "y", "AddN", "x", "other", "a/draw", "b/draw", "a/read", "b/read", N=6)
    assert ops(optimize(graph, "y")) == ops(graph)


def test_weights_that_end_alike_are_merged_only_if_all_is_alike():
    graph = starting()
    for name, first in zip("abcd", (1, 2, 1, 2)):
        weights = np.zeros((10_000, 2), np.float32)
        weights[0] = first
        add(graph, name, "Mul", "x", constant(graph, f"{name}/w", weights).name)
    add(graph, "y", "AddN", *"abcd", N=4)
    assert inputs_of(optimize(graph, "y")["y"]) == ["a:0", "b:0", "a:0", "b:0"]
