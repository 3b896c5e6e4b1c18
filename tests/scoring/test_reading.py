import gzip
import io

import numpy as np
import pytest

from graphtool import GraphToolError, score
from graphtool.runtime import serialized_example
from tests.record_files import framed
from tests.scoring.models import echo, parsing, people, written

CLEAN = "town,age\nUmeå,1534.25\n007,-2\n"
RECORDS = framed(*map(serialized_example, [{"town": "Umeå", "age": 1534.25}, {"town": "007", "age": -2}]))


def refusal(*arguments, **options):
    with pytest.raises(GraphToolError) as caught:
        score(*arguments, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", CLEAN, {}),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0), {}),
        ("a.csv", "\ufefftown;age\r\nUmeå;1.534,25\r\n;\r\n\r\n007;-2\r\n", {}),
        ("a.csv", "sep=;\nExport of May\n\nTown ;AGE;\nUmeå;1 534,25;\n007;\N{MINUS SIGN}2;", {}),
        ("a.csv", 'town, age\rUmeå, "1,534.25"\rtown, age\r007, (2e0)\r', {}),
        ("a.tsv", 'age\tnote\ttown\n1534.25\t"two\nlines"\tUmeå\n-2\t\t007\n', {}),
        ("a.csv", CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        ("a.csv", CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        ("a.csv", CLEAN.replace("age", "years"), {"columns": {"age": "years"}}),
        ("a.jsonl", '{"town": "Umeå", "age": 1534.25}\r\n\r\n{"age": "-2", "town": {"b64": "MDA3"}, "z": []}', {}),
        ("part-0", RECORDS, {}),
        ("a.tfrecord.gz", gzip.compress(RECORDS, mtime=0), {}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 15 else "",
)
def test_every_spelling_gives_the_same_rows(name, content, options):
    results = score(people(), written(name, content), **options).results
    assert results["age_out:0"].tolist() == [1534.25, -2]
    assert results["town_out:0"].tolist() == ["Umeå".encode(), b"007"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'town,age\n"a\nb",1\nc,old\n', "a.csv:4: column 'age': 'old' is not a number"),
        ("a.csv", "town,age\na,1_000\n", "a.csv:2: column 'age': '1_000' is not a number"),
        ("a.csv", "town,age\na,\n", "a.csv:2: column 'age': it has no value"),
        ("a.csv", "town,age\na,1e50\n", "does not fit in float32"),
        ("a.csv", "town,age\nYork, North,1\n", "a.csv:2: the row has 3 cells, but the header has 2"),
        ("a.csv", "town,age\na,1\nb", "a.csv:3: the file is cut short"),
        ("a.csv", 'town,age\n"a,1\nb,2\n', "a.csv:2: the file is cut short"),
        ("a.csv", "town;age\na;1,234\n", "a.csv:2: column 'age': '1,234' may be 1.234 or 1234"),
        ("a.csv", "town;age\na;1.234\nb;2,5\n", "a.csv:2: column 'age': '1.234' may be 1.234 or 1234"),
        ("a.csv", "town;age\na;1.5\nb;2,5\n", "a.csv:3: column 'age': '2,5' is not a number with '.'"),
        ("a.csv", "town,agee\na,1\n", "a.csv:1: the header has no column 'age'\n  hint: did you mean 'agee'?"),
        ("a.csv", "town,age,age\na,1,2\n", "columns 2 and 3 are both named 'age'"),
        ("a.csv", "York,1\n", "seems to have no header"),
        ("a.csv", "town,age\n", "there are no rows"),
        ("a.csv", CLEAN.encode("cp1252"), "a.csv:2: column 'town': it holds bytes that are no text"),
        ("a.csv", CLEAN.encode("utf-16"), "`encoding="),
        ("a.csv", b"PK\x03\x04", "workbook"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        ("a.jsonl", '{"town": "a", "age": 1}\n{"town": "a"}\n', "a.jsonl:2: it has no key 'age'"),
        ("a.jsonl", '{"town": 7, "age": 1}\n', "a.jsonl:1: column 'town': 7 is not a string"),
        ("a.jsonl", '{"town": "a", "age": [1, 2]}\n', "it has the shape [2], but the model takes one value"),
        ("a.jsonl", '{"town": "a", "age": 1}\n{"town": "a', "a.jsonl:2: the file is cut short"),
        ("a.json", '[{"town": "a", "age": 1}]', "one object on each line"),
        ("a.tfrecord", RECORDS[:-3], "cut short"),
        ("a.tfrecord", RECORDS + framed(serialized_example({"town": "a", "age": "x"})), "record 3, feature 'age'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_row_is_named_and_nothing_is_written(tmp_path, name, content, message):
    written("out.csv", "old")
    assert message in refusal(people(), written(name, content), "out.csv", batch=2)
    assert {path.name for path in tmp_path.iterdir()} == {name, "out.csv"}
    assert (tmp_path / "out.csv").read_text() == "old"


@pytest.mark.parametrize(
    ("cells", "decimal", "values"),
    [
        ("1,250\n2,5", None, [1.25, 2.5]),
        ("1,250", ",", [1.25]),
        ("1,250", ".", [1250]),
        ("1.250\n.5", None, [1.25, 0.5]),
    ],
)
def test_the_decimal_mark_is_shown_or_stated(cells, decimal, values):
    path = written("a.csv", "town;age\n" + "".join(f"a;{cell}\n" for cell in cells.split()))
    assert score(people(), path, decimal=decimal).results["age_out:0"].tolist() == values


@pytest.mark.parametrize(
    ("row", "sign"), [("York ,1", "white space"), ("Umea\u030a,1", "accents"), ("Total,1", "the last row starts with")]
)
def test_an_odd_row_is_scored_as_written_with_a_warning(row, sign):
    scores = score(people(), written("a.csv", f"{CLEAN}{row}\n"), batch=3)
    (warning,) = scores.warnings
    assert (warning.location.line, sign in warning.message) == (4, True)
    assert scores.results["town_out:0"][2] == row[:-2].encode()


def test_integers_keep_every_digit():
    model = echo(n=("int64", (None,)))
    results = score(model, written("a.csv", "n\n9007199254740993\n3.0\n")).results
    assert results["n_out:0"].tolist() == [9007199254740993, 3]
    assert "not a whole number" in refusal(model, written("a.csv", "n\n3.5\n"))


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ('x\n"[1, 2]"\n', None),
        ("x[1],x[0]\n2,1\n", None),
        ("b,a\n2,1\n", {"x": ["a", "b"]}),
        ("i,p1,p2\n0,1,2", {"x": "p*"}),
    ],
)
def test_a_vector_comes_from_a_list_or_from_columns(text, columns):
    scores = score(echo(x=("float32", (None, 2))), written("a.csv", text), columns=columns)
    assert scores.results["x_out:0"].tolist() == [[1, 2]]


def test_rows_become_examples_of_the_types_that_the_model_parses():
    path = written("a.csv", 'age,kids,tags\n1,2,007\n3,,"[""a"", ""b""]"\n')
    results = score(parsing(), path, fetches=["age", "kids", "tags"]).results
    assert {key: value.tolist() for key, value in results.items()} == {
        "age": [1, 3],
        "kids": [2, 9],
        "tags": [[b"007", b""], [b"a", b"b"]],
    }


def test_a_feature_that_no_row_has_is_reported():
    (warning,) = score(parsing(), written("a.csv", "age,kidz,tags\n1,2,a\n"), fetches=["kids"]).warnings
    assert (warning.code, "'kids'" in warning.message) == ("missing-column", True)


def test_the_record_on_which_the_model_fails_is_found():
    rows = [{"age": 1.0}] * 6 + [{"kids": 1}] + [{"age": 1.0}] * 3
    path = written("a.tfrecord", framed(*map(serialized_example, rows)))
    assert "a.tfrecord: record 7: the model fails on this row" in refusal(parsing(), path, fetches=["age"])


def test_folders_and_patterns_are_read_in_order():
    for name, age in (("d/b.csv", 2), ("d/a.csv", 1), ("d/sub/c.csv", 3), ("d/.hidden.csv", 9), ("d/README", 9)):
        written(name, f"town,age\nx,{age}\n")
    scores = score(people(), ["d", "d/[a]*.csv"])
    assert scores.results["age_out:0"].tolist() == [1, 2, 3, 1]
    assert [warning.code for warning in scores.warnings] == ["not-scored"]
    assert "would replace a file of the records" in refusal(people(), "d", "d/a.csv")


@pytest.mark.parametrize(
    ("shape", "row"),
    [((None, 2, 5, 3), (2, 5, 3)), ((2, 5, 3), (2, 5, 3)), ((1, 3, 2, 5), (3, 2, 5)), ((None, 2, 5), (2, 5))],
)
def test_images_are_decoded_for_the_input(shape, row):
    image_module = pytest.importorskip("PIL.Image")
    for name, size, shade in (("a", (5, 2), 0), ("b", (8, 8), 255)):
        image_module.new("RGB", size, (shade,) * 3).save(data := io.BytesIO(), "PNG")
        written(f"d/{name}.png", data.getvalue())
    model = echo(x=("float32", shape))
    assert "b.png: the image has 8 by 8 pixels" in refusal(model, "d")
    results = score(model, "d", resize=True, image_range=(-1, 1)).results
    np.testing.assert_allclose(results["x_out:0"], [np.full(row, -1), np.full(row, 1)])
    assert [name[-5:] for name in results["file"]] == [b"a.png", b"b.png"]
    assert score(echo(x=("string", ())), "d").results["x_out:0"][1] == data.getvalue()
