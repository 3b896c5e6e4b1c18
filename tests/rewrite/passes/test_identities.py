from graphtool import optimize
from tests.builders import add, constant, placeholder
from tests.rewriting import assert_same, inputs_of, starting

PASSES = ["drop-identities"]


def test_readers_and_waiters_move_to_the_source():
    graph = starting()
    add(graph, "sine", "Sin", "x")
    add(graph, "a", "Identity", "sine", _class=["loc:@sine"])
    add(graph, "b", "StopGradient", "a")
    add(graph, "idle", "NoOp", f"^{constant(graph, 'c', 1).name}")
    add(graph, "y", "Neg", "b", "^a", "^idle", _class=["loc:@a"])
    small = optimize(graph, "y", passes=PASSES)
    assert list(small.names) == ["x", "sine", "y"]
    assert inputs_of(small["y"]) == ["sine:0", "^sine"]
    assert "_class" not in small["y"].attrs


def test_an_identity_that_orders_or_snapshots_stays():
    graph = starting()
    add(graph, "v", "VariableV2", dtype="float32", shape=(2,))
    add(graph, "set", "Assign", "v", "x")
    add(graph, "snapshot", "Identity", "v")
    add(graph, "after", "Identity", "x", "^set")
    add(graph, "frozen", "StopGradient", "after")
    add(graph, "y", "AddV2", "snapshot", "frozen")
    assert list(optimize(graph, "y", passes=PASSES).names) == list(graph.names)


def test_a_copy_of_a_variable_stays():
    """In TensorFlow `read` shares the variable's buffer, so without the copy `y` would see the update."""
    graph = starting()
    add(graph, "v", "VariableV2", dtype="float32", shape=(2,))
    add(graph, "read", "Identity", "v")
    add(graph, "before", "Snapshot", "read")
    add(graph, "after", "AssignAdd", "v", "x", "^before")
    add(graph, "y", "Sub", "after", "before")
    assert inputs_of(optimize(graph, "y")["y"]) == ["after:0", "before:0"]


def test_a_copy_of_a_computed_value_goes():
    graph = starting()
    add(graph, "copy", "Snapshot", "x")
    add(graph, "y", "Neg", "copy")
    assert list(optimize(graph, "y", passes=PASSES).names) == ["x", "y"]


def test_the_pivot_of_a_branch_stays():
    graph = starting()
    placeholder(graph, "flag", (), "bool")
    add(graph, "switch", "Switch", "x", "flag")
    add(graph, "taken", "Identity", "switch:1")
    constant(graph, "ones", [1.0, 1.0], "^taken")
    add(graph, "y", "Merge", "ones", "switch:0", N=2)
    small = optimize(graph, "y")
    assert inputs_of(small["ones"]) == ["^taken"]
    assert_same(graph, small, x=[5, 6], flag=False)
