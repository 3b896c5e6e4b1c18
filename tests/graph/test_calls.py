import random
import subprocess
import sys
from pathlib import Path

import networkx
import pytest

from graphtool import Graph, proto
from graphtool.graph import calls
from graphtool.graph.calls import (
    call_graph,
    call_sites,
    callee,
    callees_first,
    calls_in_role,
    functions_above,
    functions_under,
    reachable_functions,
    recursive_groups,
)
from graphtool.opdefs.values import FunctionRef
from tests.builders import add, placeholder

F, G = FunctionRef("f", {}), FunctionRef("g", {})


def definition(name, *called, op="PartitionedCall", attr="f"):
    nodes = [{"name": f"n{i}", "op": op, "attr": {attr: {"func": {"name": each}}}} for i, each in enumerate(called)]
    return proto.FunctionDef(signature={"name": name}, node_def=nodes)


def library_of(**functions):
    graph = Graph()
    for name, called in functions.items():
        graph.library.put(definition(name, *called))
    return graph


@pytest.mark.parametrize(
    ("op", "attrs", "expected"),
    [
        ("PartitionedCall", {"f": F}, [("f", "call", {0: "a", 1: "b", 2: "c", 3: "d"})]),
        ("f", {}, [("f", "call", {0: "a", 1: "b", 2: "c", 3: "d"})]),
        ("If", {"else_branch": G, "then_branch": F}, [(n, "branch", {0: "b", 1: "c", 2: "d"}) for n in "fg"]),
        ("Case", {"branches": [G, F]}, [(n, "branch", {0: "b", 1: "c", 2: "d"}) for n in "gf"]),
        (
            "While",
            {"body": F, "cond": G},
            [("g", "condition", dict(enumerate("abcd"))), ("f", "body", dict(enumerate("abcd")))],
        ),
        ("For", {"body": F}, [("f", "body", {1: "d"})]),
        ("RemoteCall", {"f": F}, [("f", "indirect", {0: "b", 1: "c", 2: "d"})]),
        ("TPUPartitionedCall", {"f": F}, [("f", "indirect", {0: "a", 1: "b", 2: "c"})]),
        ("MapDataset", {"f": F}, [("f", "opaque", {})]),
        ("PartitionedCall", {"f": FunctionRef("", {})}, []),
        ("AddN", {}, []),
    ],
)
def test_call_sites_pair_inputs_with_arguments(op, attrs, expected):
    graph = library_of(f=[], g=[])
    for name in "abcd":
        placeholder(graph, name)
    node = add(graph, "node", op, *"abcd", **attrs)
    sites = call_sites(node)
    assert [(s.function.name, s.role, {i: t.node.name for i, t in s.arguments.items()}) for s in sites] == expected
    assert callee(node) == (F if expected and expected[0][1] == "call" else None)


def test_walks_follow_the_librarys_order_and_skip_what_is_missing():
    graph = library_of(leaf=[], top=["middle", "absent"], middle=["leaf"], apart=[])
    node = add(graph, "call", "PartitionedCall", f=FunctionRef("top", {}))
    assert functions_under([node], graph) == ["leaf", "top", "middle"]
    assert reachable_functions(graph, ["middle", "absent"]) == ["leaf", "middle"]
    assert functions_above(graph, ["leaf", "absent"]) == {"leaf", "middle", "top"}


def test_a_function_handed_to_another_is_reached_but_not_called():
    graph = library_of(f=[], g=[])
    handing = definition("top", "f")
    handing.node_def[0].attr["f"].func.attr["inner"].func.name = "g"
    graph.library.put(handing)
    expected = [("top", "f", {"call"}), ("top", "g", {"opaque"})]
    assert list(call_graph(graph).edges(data="roles")) == expected
    graph.library["top"].body.add_node("more", "NoOp")
    assert list(call_graph(graph).edges(data="roles")) == expected


def test_recursion_is_left_out_of_the_order():
    graph = library_of(top=["a", "fine"], a=["b"], b=["a", "leaf"], own=["own"], fine=["leaf"], leaf=[])
    graph.library.put(definition("guarded", "guarded", op="If", attr="then_branch"))
    assert recursive_groups(call_graph(graph)) == [["a", "b"], ["guarded"], ["own"]]
    assert callees_first(call_graph(graph)) == ["leaf", "fine"]
    assert set(callees_first(calls_in_role(graph, "call"))) == {"leaf", "fine", "guarded"}


@pytest.mark.parametrize("seed", range(10))
def test_the_cache_follows_every_change(seed):
    rng, names, graph = random.Random(seed), list("abcdef"), Graph()
    for step in range(60):
        name, other = rng.choices(names, k=2)
        action = rng.randrange(5) if name in graph.library else 0
        if action == 0:
            graph.library.put(definition(name, *rng.sample(names, 2)))
        elif action == 1:
            graph.library.remove([name])
        elif action == 2:
            graph.library[name].body.add_node(f"as_op{step}", other)
        elif action == 3:
            graph.library[name].body.add_node(f"loop{step}", "While", attrs={"body": FunctionRef(other, {})})
        else:
            body = graph.library[name].body
            body.remove_nodes([node for node in body if node.op != "_ControlRetval"][:1])
        if rng.random() < 0.6:
            fresh = Graph.from_graph_def(graph.as_graph_def())
            assert networkx.utils.graphs_equal(call_graph(graph), call_graph(fresh))
            assert reachable_functions(graph, names) == list(graph.library)


def test_an_edit_reads_only_its_own_function_again(monkeypatch):
    graph = library_of(**{f"f{index}": [f"f{index + 1}"] for index in range(50)})
    call_graph(graph)
    assert not any(map(graph.library.decoded_body, graph.library))
    read, original = [], calls._CallGraphCache._named_in
    monkeypatch.setattr(
        calls._CallGraphCache, "_named_in", lambda self, name: read.append(name) or original(self, name)
    )
    graph.library["f7"].body.add_node("more", "f9")
    assert set(call_graph(graph)["f7"]) == {"f8", "f9"}
    assert read == ["f7"]


def test_the_call_graph_cannot_be_changed():
    with pytest.raises(networkx.NetworkXError):
        call_graph(library_of(f=[])).add_edge("f", "f")


def test_a_graph_without_functions_does_not_import_networkx():
    program = """
import sys, graphtool
from graphtool.model.inlining import inline_calls
graph = graphtool.Graph()
graph.add_node("x", "Placeholder", attrs={"dtype": "float32"})
inline_calls(graph), graph.library.used_by(graph)
from graphtool.validate.validator import validate
validate(graph)
sys.exit("networkx" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_finding_the_functions_in_use_does_not_import_networkx():
    program = """
import sys, graphtool
graph = graphtool.load(sys.argv[1])
assert graph.library.used_by(graph)
sys.exit("networkx" in sys.modules)
"""
    model = Path(__file__).parents[1] / "models" / "functional" / "model.meta"
    subprocess.run([sys.executable, "-c", program, model], check=True)
