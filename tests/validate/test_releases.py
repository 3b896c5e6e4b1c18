import pytest

from graphtool import Graph, GraphError, UsageError, edited
from graphtool.opdefs.registry import bundled_ops, find_op, release_ops, releases
from graphtool.validate.validator import validate
from graphtool.wellformed.consumer import Consumer
from tests.builders import add, constant, placeholder


def names(release):
    return {op.name for op in release_ops(release).op}


@pytest.mark.parametrize(
    ("op", "first", "last"),
    [
        ("MatMul", "tf1.15", "tf2.18"),
        ("Xlog1py", "tf2.4", "tf2.18"),
        ("Rpc", "tf1.15", "tf2.4"),
        ("ApproxTopK", "tf2.12", "tf2.18"),
    ],
)
def test_ops_come_and_go(op, first, last):
    expected = releases()[releases().index(first) : releases().index(last) + 1]
    assert [release for release in releases() if op in names(release)] == expected


def test_retired_ops_are_those_that_only_older_releases_have():
    current, retired = bundled_ops("current").keys(), bundled_ops("retired").keys()
    assert current.isdisjoint(retired)
    assert all(names(release) <= current | retired for release in releases())
    assert find_op("GatherTree").is_retired  # From tf.contrib, and so in no release's own list.


def test_an_unknown_release_names_the_bundled_ones():
    with pytest.raises(UsageError, match=r"'tf1.15', 'tf2.4', 'tf2.8', 'tf2.12', 'tf2.15'"):
        release_ops("tf2.5")


REFUSING, IGNORING = ["tf1.15", "tf2.4"], ["tf2.8", "tf2.12"]


def one_node(op, **attrs):
    graph = Graph()
    inputs = [placeholder(graph, "x").name, constant(graph, "k", 1).name] if op == "TopKV2" else []
    add(graph, "node", op, *inputs, **attrs)
    return graph


def variable(**attrs):
    return one_node("VarHandleOp", dtype="float32", shape=(), **attrs)


def test_releases_from_2_8_on_ignore_unknown_attrs():
    assert [name for name in releases() if not Consumer(release_ops(name)).ignores_unknown_attrs] == REFUSING


@pytest.mark.parametrize("graph", [variable(debug_name="v/"), one_node("TopKV2", index_type="int32")])
@pytest.mark.parametrize("release", REFUSING + IGNORING)
def test_a_harmless_attr_is_an_error_only_where_it_is_refused(graph, release):
    findings = validate(graph, consumer_ops=release)
    assert [finding.code for finding in findings] == ["consumer-lacks-attr"] * (release in REFUSING)
    assert all("strips it" in finding.hint for finding in findings)
    assert validate(edited(graph, consumer=release), consumer_ops=release) == []


@pytest.mark.parametrize("release", REFUSING + IGNORING)
def test_an_attr_that_changes_the_result_is_always_an_error(release):
    graph = one_node("TopKV2", index_type="int64")
    [finding] = validate(graph, consumer_ops=release)
    assert (finding.code, finding.severity) == ("consumer-lacks-attr", "error")
    assert ("would ignore it" in finding.hint) == (release in IGNORING)
    with pytest.raises(GraphError, match="index_type"):
        edited(graph, consumer=release)


def test_an_attr_that_no_release_knows_is_a_warning_where_it_is_ignored():
    graph = variable(novel=True)
    assert [(f.code, f.severity) for f in validate(graph, consumer_ops="tf2.15")] == [("unknown-attr", "warning")]
    assert [(f.code, f.severity) for f in validate(graph, consumer_ops="tf2.4")] == [("consumer-lacks-attr", "error")]
    assert "novel" in edited(graph, consumer="tf2.15")["node"].attrs
