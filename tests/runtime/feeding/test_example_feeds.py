import numpy as np

from graphtool import Graph, Session, proto
from graphtool.runtime.feeding.example_feeds import example_parsers
from graphtool.runtime.feeding.random_feeds import random_feeds
from tests.builders import add, constant, placeholder
from tests.validate.models import call, function, joined


def test_seeded_examples_have_the_required_features_and_no_others():
    graph = Graph()
    placeholder(graph, "records", None, "string")
    add(graph, "passed", "Identity", "records")
    values = [np.array([], object), "size", "word", "age", np.zeros(0, np.float32), np.array([], object), 7.0]
    names = [constant(graph, f"c{index}", value).name for index, value in enumerate(values)]
    types = {"Tdense": ["float32", "string", "float32"], "sparse_types": [], "Nsparse": 0, "Ndense": 3}
    add(graph, "y", "ParseExample", "passed", *names, dense_shapes=[(2, 3), (), ()], **types)
    feeds = random_feeds(graph, ["y:0"])
    size, word, age = Session(graph).run(["y:0", "y:1", "y:2"], feeds)
    assert (size.shape, word.tolist(), age.tolist()) == ((1, 2, 3), [b""], [7.0])
    assert set(proto.Example.FromString(feeds["records:0"][0]).features.feature) == {"size", "word"}


def test_a_parser_is_found_in_a_function_even_one_that_calls_itself():
    parser = (
        """node_def { name: 'parse' op: 'ParseSingleExample' input: 'a' attr { key: 'num_sparse' value { i: 0 } }"""
    )
    for name in ("sparse_keys", "dense_keys", "sparse_types", "Tdense", "dense_shapes"):
        parser += f" attr {{ key: '{name}' value {{ list {{}} }} }}"
    body = parser + "}" + call("again", "f", "a", "node_def")
    graph = joined("node { name: 'x' op: 'Placeholder' }", call("y", "f"), function("f", body))
    assert [node.name for node in example_parsers(graph.output("x"))] == ["parse"]
