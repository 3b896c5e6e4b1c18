import pytest
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st

from graphtool import Graph, GraphToolError, Session, proto
from graphtool.graph.function_wire import encode_function
from graphtool.graph.node import Output
from tests.builders import add, constant, parse_graph

UNKNOWN_FIELD = b"\xf8\x06\x2a"  # Field 111, the number 42.
NAMES = st.sampled_from(["a", "b", "a:0", "a:1", "b:01", "^a", "^gone", "gone:3", "", "a:x", "^a:0"])

LIBRARY = """
library {
  function {
    signature {
      name: "f" input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT } control_output: "effect"
    }
    node_def { name: "x" op: "Unique" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
    node_def { name: "custom" op: "Acme" input: "x:idx:0" input: "gone:z:0" input: "^x" }
    ret { key: "y" value: "custom:out:2" }
    control_ret { key: "effect" value: "custom" }
  }
  function {
    signature {
      name: "Twice" input_arg { name: "x" type_attr: "T" } output_arg { name: "y" type_attr: "T" }
      attr { name: "T" type: "type" }
    }
    node_def { name: "sum" op: "AddV2" input: "x" input: "x" attr { key: "T" value { placeholder: "T" } } }
    ret { key: "y" value: "sum:z:0" }
  }
  gradient { function_name: "f" gradient_func: "Twice" }
}
"""


@given(st.lists(st.tuples(NAMES, st.lists(NAMES, max_size=4)), max_size=5))
def test_any_names_and_inputs_come_back_as_they_were(nodes):
    graph_def = proto.GraphDef(node=[{"name": name, "op": "Acme", "input": inputs} for name, inputs in nodes])
    graph = Graph.from_graph_def(graph_def)
    assert graph.as_graph_def() == graph.clone().as_graph_def() == graph_def


def test_unknown_fields_survive_at_every_level():
    graph_def = text_format.Parse('node { name: "a" attr { key: "k" value { i: 1 } } }' + LIBRARY, proto.GraphDef())
    node = graph_def.node[0]
    for message in (graph_def, graph_def.versions, graph_def.library.function[0], node, node.attr["k"]):
        message.MergeFromString(UNKNOWN_FIELD)
    assert Graph.from_graph_def(graph_def).as_graph_def().SerializeToString().count(UNKNOWN_FIELD) == 5


def test_bytes_do_not_depend_on_the_order_of_attrs():
    first, second = Graph(), Graph()
    add(first, "n", "Acme", p=1, q=2)
    add(second, "n", "Acme", q=2, p=1)
    assert first["n"].attrs.encoded() == second["n"].attrs.encoded()


def test_a_body_keeps_edges_that_no_signature_explains():
    graph = parse_graph(LIBRARY)
    function = graph.library["f"]
    assert function.body["custom"].inputs[0].port == 1
    assert function.body["custom"].inputs[0].node.inputs == (Output(function.arguments[0]),)
    assert encode_function(function) == graph.library.definition("f")


def test_edits_of_a_body_reach_its_definition_but_not_a_clone():
    graph = parse_graph(LIBRARY)
    clone = graph.clone()
    body = graph.library["f"].body
    body.rename({body["custom"]: "renamed"})
    definition = graph.as_graph_def().library.function[0]
    assert (definition.ret["y"], definition.control_ret["effect"]) == ("renamed:out:2", "renamed")
    assert clone.library.definition("f").ret["y"] == "custom:out:2"


def test_a_function_with_attrs_is_instantiated_per_call():
    graph = parse_graph(LIBRARY)
    constant(graph, "int", 2)
    constant(graph, "float", 0.25)
    results = [Output(add(graph, f"{name}_twice", "Twice", name)) for name in ("int", "float")]
    assert Session(graph).run(results) == [4, 0.5]


@pytest.mark.parametrize(
    ("given", "message"),
    [("a.pb", "not a str"), (proto.MetaGraphDef(), "not a MetaGraphDef"), (b"\n\x05a", "not a whole binary GraphDef")],
)
def test_what_is_no_graph_def_is_refused(given, message):
    with pytest.raises(GraphToolError, match=message):
        Graph.from_graph_def(given)


def test_a_graph_that_nests_too_deep_for_a_message_says_so():
    value = inner = proto.AttrValue()
    for _ in range(33):
        inner = inner.func.attr["f"]
    graph = Graph()
    graph.add_node("a", "NoOp", attrs={"f": value})
    with pytest.raises(GraphToolError, match="100 deep"):
        graph.as_graph_def()


def test_a_function_that_is_handed_to_another_is_used():
    functions = [{"signature": {"name": name}} for name in ("outer", "inner", "idle")]
    call = {"name": "a", "op": "PartitionedCall", "attr": {"f": proto.AttrValue(func={"name": "outer"})}}
    message = proto.GraphDef(node=[call], library={"function": functions})
    message.node[0].attr["f"].func.attr["g"].func.name = "inner"
    graph = Graph.from_graph_def(message)
    assert graph.library.used_by(graph) == ["outer", "inner"]
