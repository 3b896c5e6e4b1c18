import pytest

from graphtool import Graph, GraphError
from graphtool.diagnostics.wording import MOST_GUESSES
from graphtool.splice import naming
from graphtool.splice.replacements import resolve_replacements
from tests.builders import placeholder


def test_free_names_follow_additions_and_edits():
    graph = Graph()
    nodes = [placeholder(graph, f"{naming.choose_prefix('part', graph)}/x") for _ in range(3)]
    assert [node.name for node in nodes] == ["part/x", "part_1/x", "part_2/x"]
    assert naming.choose_prefix("part", graph) == naming.choose_prefix("part", graph) == "part_3"
    graph.remove_nodes([nodes[1]])
    assert naming.choose_prefix("part", graph) == "part_1"
    graph.rename({nodes[0]: "other"})
    assert naming.choose_prefix("part", graph) == "part"


def test_each_name_is_read_once(monkeypatch):
    graph, read, original = Graph(), [], naming.frame_names
    monkeypatch.setattr(naming, "frame_names", lambda nodes: read.extend(nodes) or original(nodes))
    for _ in range(50):
        placeholder(graph, f"{naming.choose_prefix('part', graph)}/x")
    assert len(read) == 49


def test_only_the_first_wrong_names_get_a_suggestion():
    graph = Graph()
    for index in range(30):
        placeholder(graph, f"p{index}")
    with pytest.raises(GraphError) as caught:
        resolve_replacements({f"old/p{index}": "p0" for index in range(30)}, graph, graph, "")
    assert [bool(each.hint) for each in caught.value.diagnostics] == [index < MOST_GUESSES for index in range(30)]
