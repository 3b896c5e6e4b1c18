import json
from pathlib import Path

import numpy as np
import pytest

from graphtool import Graph, GraphError, Session, save
from graphtool.runtime.feeding.examples import serialized_example
from graphtool.tensors.dtypes import as_dtype
from graphtool_cli.feed_values import feed_value
from tests.builders import placeholder


def fed(text, dtype):
    graph = Graph()
    placeholder(graph, "x", None, dtype)
    return Session(graph).run("x:0", {"x:0": feed_value("x", text, as_dtype(dtype), None)}).tolist()


@pytest.mark.parametrize(
    ("text", "dtype", "expected"),
    [
        (".5", "float32", 0.5),
        ("+2.", "float32", 2.0),
        ("[1., -.5, 2e1,]", "float32", [1.0, -0.5, 20.0]),
        ("((1, 2), (3, 4))", "int32", [[1, 2], [3, 4]]),
        ("[[1. -2.]\n [3.  4.]]", "float32", [[1.0, -2.0], [3.0, 4.0]]),
        ("[nan, -inf, Inf, NaN, -Infinity]", "float32", [np.nan, -np.inf, np.inf, np.nan, -np.inf]),
        ("nan", "float64", np.nan),
        ("[True, FALSE]", "bool", [True, False]),
        ("[1+2j, 3]", "complex64", [1 + 2j, 3]),
        ("[9007199254740993, 1.0]", "int64", [2**53 + 1, 1]),
        ("[9007199254740993., 1e18]", "int64", [2**53 + 1, 10**18]),
        ("[18446744073709551615, 1.0]", "uint64", [2**64 - 1, 1]),
        ("['a', \"it's\", 'x, y']", "string", [b"a", b"it's", b"x, y"]),
        ("['a' 'b']", "string", [b"a", b"b"]),
        (r"[b'\xff', 'é']", "string", [b"\xff", "é".encode()]),
        ("nan", "string", b"nan"),
        ('{"b64": "/wA="}', "string", b"\xff\0"),
        ('[{"b64": "_wA"}, "a"]', "string", [b"\xff\0", b"a"]),
        ("{'image': {'b64': '/wA='}, 'age': [.5]}", "string", serialized_example({"image": b"\xff\0", "age": 0.5})),
        ('{"b64": ["a"]}', "string", serialized_example({"b64": "a"})),
        ("absent.csv", "string", b"absent.csv"),
    ],
)
def test_values_as_people_type_them(text, dtype, expected):
    np.testing.assert_equal(fed(text, dtype), expected)


@pytest.mark.parametrize(
    ("text", "dtype", "cause"),
    [
        ("1,5", "float32", "brackets"),
        ("[1,000]", "int32", "thousands"),
        ("[1 500, 2]", "int32", "comma is missing"),
        ("[1 - 2]", "int32", "- is no number"),
        ("[1, 2", "int32", "ends too early"),
        ("[1, 2)", "int32", "comma is missing"),
        ("", "int32", "ends too early"),
        ("[1, 2, ..., 9]", "int32", "... is no number"),
        ("[9007199254740993, 1.5]", "int64", "cannot convert"),
        ("[1, nan]", "int64", "cannot convert"),
        ("[9223372036854775808, 1.0]", "int64", "do not fit"),
        ("[CLS] hello", "string", "CLS is no number"),
        ("['a]", "string", "no number, bool or quoted string"),
        ('{"b64": "a!"}', "string", "not base64"),
        ("rows.csv", "float32", "does not read"),
        ("[" * 5000 + ".5", "float32", "recursion"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_ambiguous_or_wrong_is_refused(text, dtype, cause):
    with pytest.raises(GraphError, match=cause):
        fed(text, dtype)


def test_a_list_in_python_keeps_its_large_integers():
    graph = Graph()
    placeholder(graph, "x", None, "int64")
    assert Session(graph).run("x:0", {"x:0": [[2**53 + 1], [1.0]]}).tolist() == [[2**53 + 1], [1]]


def test_a_table_is_not_fed_by_its_name(cli):
    graph = Graph()
    placeholder(graph, "x", (), "string")
    save(graph, "g.pb")
    Path("rows.csv").write_text("a")
    run = "run", "g.pb", "--fetch", "x", "--json", "--feed"
    assert "@rows.csv for its bytes" in cli(*run, "x=rows.csv", status=1).output
    for more, expected in (
        (["x=@rows.csv"], "a"),
        (['x="rows.csv"'], "rows.csv"),
        (["x=rows.csv", "--allow-io"], "rows.csv"),
    ):
        assert json.dumps(expected) in cli(*run, *more).stdout
