import numpy as np
import pytest
from google.protobuf import text_format

import graphtool
from graphtool import Graph, GraphError, Session, proto
from graphtool.graph.colocation import colocated_names
from graphtool.graph.function import Function
from graphtool.graph.node import Output
from graphtool.opdefs.registry import release_ops
from graphtool.splice.default_attrs import require_consumer_loads, strip_for_consumer
from graphtool.tensors import dtypes
from tests.builders import add, constant, counting_loop, parse_graph, placeholder


def doubler():
    graph = Graph()
    placeholder(graph, "x", (None,))
    add(graph, "y", "AddV2", "x", "x")
    return graph


def holding(*names):
    graph = Graph()
    for name in names:
        constant(graph, name, [1.0, 2.0])
    return graph


def names_of(graph):
    return [node.name for node in graph]


@pytest.mark.parametrize(
    ("existing", "prefix", "added"),
    [
        ((), None, ["import/x", "import/y"]),
        ((), "", ["x", "y"]),
        (("import",), None, ["import_1/x", "import_1/y"]),
        (("import/a", "import_1/b/c"), None, ["import_2/x", "import_2/y"]),
        (("important", "Import/x"), None, ["import/x", "import/y"]),
        (("a/b/c",), "a/b", ["a/b_1/x", "a/b_1/y"]),
        (("p/x", "p/x_1"), "p/", ["p/x_2", "p/y"]),
        (("x/inner",), "", ["x_1", "y"]),
    ],
)
def test_names(existing, prefix, added):
    graph = holding(*existing)
    graphtool.import_graph_def(doubler(), name=prefix, graph=graph)
    assert names_of(graph) == [*existing, *added]
    assert [output.node.name for output in graph[added[1]].inputs] == [added[0]] * 2


def test_a_suffix_avoids_the_other_imported_names():
    graph = holding("x")
    graphtool.import_graph_def(holding("x", "x_1"), name="", graph=graph)
    assert names_of(graph) == ["x", "x_2", "x_1"]


@pytest.mark.parametrize("value", ["base", "base:0", [1, 2], np.array([1.0, 2.0])])
def test_map_takes_names_and_values(value):
    graph = holding("base")
    x, node, y = graphtool.import_graph_def(doubler(), {"x": value}, ["x:0", "x", "y:0"], graph=graph)
    assert x.node.op == "Const" and node.name == "import/x"
    assert Session(graph).run(y).tolist() == [2, 4]


def test_destination_is_the_default_graph_or_that_of_the_map():
    graph = holding("base")
    with graph.as_default():
        assert graphtool.import_graph_def(doubler().as_graph_def()) is None
    graphtool.import_graph_def(doubler(), {"x:0": graph.output("base")})
    assert {"import/y", "import_1/y"} <= set(graph.names)


def test_a_graph_imports_into_itself():
    graph = doubler()
    (y,) = graphtool.import_graph_def(graph, {"x": "y"}, ["y:0"], graph=graph)
    assert Session(graph).run(y, {"x": [1]}).tolist() == [4]


def test_only_a_control_key_moves_control_edges():
    source = holding("a")
    add(source, "b", "Neg", "a", "^a")
    graph = holding("data", "control")
    graphtool.import_graph_def(source, {"a": "data"}, name="one", graph=graph)
    graphtool.import_graph_def(source, {"^a": "^control"}, name="two", graph=graph)
    assert [source.name for source in graph["one/b"].sources()] == ["data", "one/a"]
    assert [source.name for source in graph["two/b"].sources()] == ["two/a", "control"]


def test_colocation_follows_and_spreads_devices():
    source = Graph()
    constant(source, "pinned", 1.0, device="/job:w/gpu:1")
    constant(source, "free", 1.0)
    add(source, "both", "Neg", "free", device="/cpu:0", _class=["loc:@free", "loc:@pinned"])
    add(source, "loose", "Neg", "free", device="/cpu:0", _class=["loc:@free"])
    graph = Graph()
    graphtool.import_graph_def(source, name="p", graph=graph)
    assert colocated_names(graph["p/both"].attrs) == ["p/free", "p/pinned"]
    assert [node.device for node in graph] == ["/job:w/device:GPU:1", "", "/job:w/device:GPU:1", ""]
    graphtool.import_graph_def(source, name="q", graph=graph, clear_devices=True)
    assert not any(node.device for node in graph if node.name.startswith("q/"))


def test_defaults_are_filled_or_stripped():
    source = holding("a")
    add(source, "cast", "Cast", "a", SrcT="float32", DstT="int32", novel=3, other=4)
    producer = text_format.Parse(
        """op { name: "Cast" attr { name: "novel" type: "int" default_value { i: 3 } }
                attr { name: "other" type: "int" default_value { i: 0 } } }""",
        proto.OpList(),
    )
    filled, stripped = Graph(), Graph()
    graphtool.import_graph_def(source, name="", producer_op_list=producer, graph=filled)
    graphtool.import_graph_def(filled, name="", strip_default_attrs=True, graph=stripped)
    assert set(filled["cast"].attrs) == {"SrcT", "DstT", "Truncate", "other"}
    assert set(stripped["cast"].attrs) == {"SrcT", "DstT", "other"}


def test_consumer_gets_what_it_can_load():
    graph = Graph()
    constant(graph, "a", [[1.0]])
    add(graph, "harmless", "MatMul", "a", "a", grad_a=False)
    assert strip_for_consumer(graph, release_ops("tf1.15")) == 1
    require_consumer_loads(graph, release_ops("tf1.15"))
    add(graph, "meaningful", "MatMul", "a", "a", grad_a=True)
    assert strip_for_consumer(graph, release_ops("tf1.15")) == 0
    with pytest.raises(GraphError, match=r"meaningful.*grad_a"):
        require_consumer_loads(graph, release_ops("tf1.15"))


def test_prune():
    source = holding("a", "spare")
    add(source, "b", "Neg", "a")
    add(source, "c", "Neg", "b", _class=["loc:@a"])
    for returns, kept in ((["c"], ["c"]), (None, ["spare", "c"])):
        graph = holding("base")
        graphtool.import_graph_def(source, {"b": "base"}, returns, "", graph=graph, prune=True)
        assert names_of(graph) == ["base", *kept]
        assert "_class" not in graph["c"].attrs


def test_two_imports_of_a_loop_run_in_one_step():
    source = Graph()
    for name, value in (("start", 0), ("limit", 10), ("step", 3)):
        constant(source, name, value)
    counting_loop(source, "loop", "start", "limit", "step")
    graph = Graph()
    first = graphtool.import_graph_def(source, None, ["loop/exit:0"], graph=graph)
    second = graphtool.import_graph_def(source, {"step": 7}, ["loop/exit:0"], graph=graph)
    assert {node.attrs["frame_name"] for node in graph if node.op == "Enter"} == {"loop", "loop_1"}
    assert Session(graph).run(first + second) == [12, 14]


def calling(op):
    """y = outer(a), where outer calls inner, and inner applies `op`."""
    graph = holding("a")
    for name, used in (("inner", op), ("outer", "inner")):
        function = Function.blank(name, graph)
        function.add_argument("x", dtypes.float32)
        function.add_result("y", Output(add(function.body, "use", used, "x")))
        graph.library.add(function)
    add(graph, "y", "PartitionedCall", "a", f="outer", Tin=["float32"], Tout=["float32"])
    return graph


def test_equal_functions_merge_and_different_ones_need_renaming():
    graph = calling("Neg")
    graphtool.import_graph_def(calling("Neg"), graph=graph)
    assert list(graph.library) == ["inner", "outer"]
    with pytest.raises(GraphError, match="inner"):
        graphtool.import_graph_def(calling("Square"), graph=graph)
    (y,) = graphtool.import_graph_def(calling("Square"), None, ["y:0"], graph=graph, rename_functions=True)
    assert list(graph.library) == ["inner", "outer", "inner_1", "outer_1"]
    assert np.array(Session(graph).run(["y:0", y])).tolist() == [[-1, -2], [1, 4]]


def test_versions():
    old, new = holding("a"), holding("b")
    old.versions.producer, old.versions.min_consumer, new.versions.producer = 24, 12, 9000
    graph = Graph()
    graphtool.import_graph_def(new, graph=graph)
    assert graph.versions.producer == 9000
    graphtool.import_graph_def(old, graph=graph)
    assert (graph.versions.producer, graph.versions.min_consumer) == (24, 12)


def test_signatures_follow_their_nodes():
    source = doubler()
    source.meta = proto.MetaGraphDef()
    source.meta.signature_def["s"].inputs["in"].name = "x:0"
    source.meta.signature_def["s"].outputs["out"].name = "y:0"
    graph = holding("base")
    graphtool.import_graph_def(source, {"x": "base"}, graph=graph)
    signature = graph.meta.signature_def["s"]
    assert not signature.inputs  # A constant feeds it now.
    assert signature.outputs["out"].name == "import/y:0"
    assert source.meta.signature_def["s"].outputs["out"].name == "y:0"


FLOAT = 'attr { key: "T" value { type: DT_FLOAT } }'
X = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }'


@pytest.mark.parametrize(
    ("text", "arguments", "code", "mention"),
    [
        (X + X, {}, "duplicate-name", "x"),
        (X, {"name": "two words"}, "illegal-name", "two words"),
        (X, {"input_map": {"xx": "base"}}, "unknown-name", "did you mean 'x'"),
        (X, {"input_map": {"x": "bass"}}, "unknown-name", "did you mean 'base'"),
        (X, {"input_map": {"x": "^base"}}, "bad-mapping", "control"),
        (X, {"input_map": {"x": "base", "x:0": 1.0}}, "bad-mapping", "x:0"),
        (X, {"input_map": {"x": 1.0}, "return_elements": ["x:1"]}, "unknown-name", "x:1"),
        (
            X + f'node {{ name: "n" op: "Neg" input: "x" {FLOAT} }}',
            {"input_map": {"x": "int"}},
            "type-mismatch",
            "int:0",
        ),
        (
            X + f'node {{ name: "n" op: "Softmax" input: "x" {FLOAT} }}',
            {"input_map": {"x": 1}},
            "shape-mismatch",
            "'n'",
        ),
        (f'node {{ name: "n" op: "Neg" input: "n" {FLOAT} }}', {}, "cycle", "'n'"),
        (X + "versions { min_consumer: 99999 }", {}, "bad-version", "99999"),
    ],
)
def test_a_refusal_names_the_cause_and_changes_nothing(text, arguments, code, mention):
    graph = holding("base")
    constant(graph, "int", 1)
    before = graph.as_graph_def()
    with pytest.raises(GraphError, match=mention) as caught:
        graphtool.import_graph_def(parse_graph(text), graph=graph, **arguments)
    assert caught.value.code == code
    assert graph.as_graph_def() == before
