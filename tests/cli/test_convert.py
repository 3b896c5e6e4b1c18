import json
from pathlib import Path

import pytest

from graphtool import load, save
from graphtool.model.object_graph.reader import signature_objects
from graphtool.model.signatures import signature_keys
from tests.stored_models import MODELS
from tests.validate.models import dense


@pytest.fixture(autouse=True)
def frozen(cli):
    save(dense(), "frozen.pb")


def test_a_chain_of_conversions_ends_with_the_same_bytes(cli):
    cli("convert", "frozen.pb", "-o", "text.bin", "--to", "pbtxt")
    cli("convert", "text.bin", "-o", "a.json")
    cli("convert", "a.json", "-o", "a.json", "--to", "pb")
    assert Path("text.bin").read_text().startswith("node {")
    assert Path("a.json").read_bytes() == Path("frozen.pb").read_bytes()


def test_a_frozen_graph_becomes_a_servable_model(cli):
    cli("convert", "frozen.pb", "-o", "served/1", "--input", "rows=x", "--output", "scores=y:0")
    summary = json.loads(cli("inspect", "served/1", "--json").stdout)
    assert summary["tags"] == ["serve"]
    assert summary["signatures"]["serving_default"] == {
        "inputs": {"rows": {"name": "x:0", "dtype": "float32", "shape": [None, 2]}},
        "outputs": {"scores": {"name": "y:0", "dtype": "float32", "shape": [None, 2]}},
        "method": "tensorflow/serving/predict",
    }


def test_a_model_without_a_signature_earns_a_note(cli):
    assert "no server can call it" in cli("convert", "frozen.pb", "-o", "served").stderr


def test_a_new_signature_joins_the_old_ones(cli):
    result = cli(
        "convert",
        MODELS / "flow",
        "-o",
        "out",
        "--output",
        "name=saver_filename",
        "--input",
        "n=saver_filename",
        "--signature",
        "extra",
    )
    assert "left out" not in result.stderr
    assert set(signature_objects(load("out").meta.object_graph_def)) == set(signature_keys(load("out")))
    assert {"extra", "serving_default"} <= set(load("out").meta.signature_def)


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        ("-o out --output y=y", 1, "add --input KEY=x"),
        ("-o out --input x=x --output y=prodcut", 1, "did you mean 'product'"),
        ("-o out --input x=x --output y=y:1", 1, "has 1 output"),
        ("-o out --input a=x --input b=x:0 --output y=y", 1, "are both 'x:0'"),
        ("-o out --input x=x", 2, "at least one output"),
        ("-o out.pb --input x=x --output y=y", 2, "cannot hold a signature"),
        ("-o out.txt", 2, "names no format"),
    ],
)
def test_a_refusal_writes_nothing(cli, arguments, status, says):
    assert says in cli("convert", "frozen.pb", *arguments.split(), status=status).stderr
    assert [path.name for path in Path().iterdir()] == ["frozen.pb"]


def test_a_graph_under_the_name_of_a_saved_model_earns_a_note(cli):
    assert "a GraphDef despite its name" in cli("convert", "frozen.pb", "-o", "served/saved_model.pb").stderr


def test_a_wrong_suffix_is_blamed_on_the_output(cli):
    assert "a.tflite: the suffix" in cli("convert", "frozen.pb", "-o", "a.tflite", status=2).stderr
