import pytest

from graphtool import GraphError, optimize
from graphtool.tensors import dtypes
from tests.builders import add, constant
from tests.rewriting import assert_same, define, ops, run, starting


def conditional(choice):
    graph = starting()
    add(graph, "switch", "Switch", "x", constant(graph, "choice", choice).name)
    add(graph, "no", "Neg", "switch:0")
    add(graph, "yes", "Sin", "switch:1")
    add(graph, "y", "Merge", "no", "yes", N=2)
    return graph


@pytest.mark.parametrize("choice", [False, True])
def test_only_the_live_branch_stays(choice):
    small = optimize(conditional(choice), ["y:0", "y:1"])
    assert {"Switch", "Merge", "Neg" if choice else "Sin"}.isdisjoint(ops(small))
    assert_same(conditional(choice), small, x=[1, 2])
    assert run(small, "y:1", x=[1, 2]) == choice


def test_a_dead_output_stays_dead():
    with pytest.raises(GraphError) as caught:
        run(optimize(conditional(True), ["y", "no"]), "no:0", x=[1, 2])
    assert caught.value.code == "dead-tensor"


@pytest.mark.parametrize(("index", "op"), [(0, "Neg"), (1, "Sin"), (-3, "Sin")])
def test_a_constant_case_is_its_branch(index, op):
    graph = starting()
    for name in ("Neg", "Sin"):
        define(graph, f"by{name}", {"v": dtypes.float32}, lambda body, name=name: [add(body, "out", name, "v")])
    types = {"Tin": [dtypes.float32], "Tout": [dtypes.float32]}
    add(graph, "y", "Case", constant(graph, "index", index).name, "x", branches=["byNeg", "bySin"], **types)
    small = optimize(graph, "y")
    assert (set(ops(small)), len(small.library)) == ({"Placeholder", op, "Identity"}, 0)
