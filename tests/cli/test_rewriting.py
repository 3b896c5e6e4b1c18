import json
from pathlib import Path

import numpy as np
import pytest

from graphtool import load, save
from graphtool.model.serving import add_signature
from tests.builders import add, constant, placeholder
from tests.rewriting import starting, weights
from tests.stored_models import MODELS


@pytest.fixture
def model(tmp_path):
    graph = starting((1, 4, 4, 1))
    add(graph, "read", "Identity", constant(graph, "w", weights(2, 2, 1, 1)).name)
    add(graph, "conv.1", "Conv2D", "x", "read", strides=[1] * 4, padding="SAME")
    add(graph, "relu", "Relu", "conv.1")
    add(graph, "y", "SelectV2", placeholder(graph, "flag", (), "bool").name, "x", "relu", T="float32")
    save(graph, tmp_path / "model.pb")
    return "model.pb"


@pytest.mark.parametrize(
    "arguments",
    [
        "extract --output y --input relu",
        "edit --rename y=scores --rename x=image --fix flag=True",
        "edit --set-shape x=?,4,4,1",
        "repair",
        "optimize --output y",
        "freeze --output y",
    ],
)
def test_every_command_prints_a_table_and_checks(cli, model, arguments):
    command, *options = arguments.split()
    lines = cli(command, model, *options, "--check", "-o", "out.pb").stdout.splitlines()
    assert lines[0].split() == ["before", "after"]
    assert lines[1].split() == ["nodes", "7", str(len(load("out.pb")))]
    assert "Checked: both graphs give the same 1 result." in lines


@pytest.mark.parametrize("name", ["flow", "lookup"])
@pytest.mark.parametrize(
    "arguments", ["freeze --name-by-keys -o out.pb", "optimize -o out", "edit --clear-devices -o out"]
)
def test_saved_models_are_checked_by_signature(cli, name, arguments):
    command, *options = arguments.split()
    report = json.loads(cli(command, MODELS / name, *options, "--check", "--json").stdout)
    assert report["check"] == {**dict.fromkeys(("agreed", "run"), 2 if command == "freeze" else 3), "skipped": []}


def test_a_signature_that_rejects_the_feeds_is_named_as_unchecked(cli):
    graph = starting((), "string")
    add(graph, "number", "ParseTensor", "x", out_type="float32")
    add(graph, "length", "StringLength", "x")
    add_signature(graph, {"text": "x"}, {"number": "number"}, "parse")
    add_signature(graph, {"text": "x"}, {"length": "length"}, "measure")
    save(graph, "model")
    assert (
        "Not checked, for want of --feeds that suit: 'parse'" in cli("optimize", "model", "--check", "-o", "a").stdout
    )
    cli("optimize", "model", "--output", "number", "--check", "-o", "b", status=1)


def test_differing_results_write_nothing(cli, model):
    edit = ("edit", model, "--bypass", "relu", "--check", "-o", "out.pb")
    np.savez("feeds.npz", x=-np.ones((1, 4, 4, 1)))
    assert "'y:0' has changed" in cli(*edit, "--feeds", "feeds.npz", status=1).stderr
    assert not Path("out.pb").exists()
    cli(*edit, "--feeds", "feeds.npz", "--atol", "100")


def test_a_graph_that_cannot_run_is_not_passed_as_checked(cli, model):
    result = cli("edit", model, "--set-shape", "x=2,4,4,1", "--check", "-o", "out.pb", status=1)
    assert "cannot be checked" in result.stderr


@pytest.mark.parametrize(
    ("option", "node", "attr", "value"),
    [
        ("conv.1.strides=1,1,1,1", "conv.1", "strides", (1, 1, 1, 1)),
        ("conv.1.dilations=[1, 2, 2, 1]", "conv.1", "dilations", (1, 2, 2, 1)),
        ("conv.1.use_cudnn_on_gpu=False", "conv.1", "use_cudnn_on_gpu", False),
        ('conv.1.padding="SAME"', "conv.1", "padding", "SAME"),
        ("x.shape=(None, 4, -1, 1)", "x", "shape", (None, 4, None, 1)),
        ("x._note=a=b", "x", "_note", "a=b"),
    ],
)
def test_attrs_are_typed_as_users_type_them(cli, model, option, node, attr, value):
    cli("edit", model, "--set-attr", option, "-o", "out.pb")
    assert load("out.pb")[node].attrs[attr] == value


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("edit", 2, "at least one edit"),
        ("edit --set-attr relu=1", 2, "NODE.ATTR"),
        ("edit --set-attr conv.1.padding=same", 1, "'SAME'"),
        ("edit --set-attr conv.1.strides=1,1,x,1", 1, "list(int)"),
        ("edit --set-shape x=1,four", 2, "not a shape"),
        ("edit --set-shape x=1,4", 1, "the result would not be"),
        ("edit --fix flag=maybe", 1, "not JSON"),
        ("edit --bypass rellu", 1, "did you mean 'relu'"),
        ("extract --output y --input rellu", 1, "did you mean 'relu'"),
        ("extract --output y:3", 1, "1 output"),
        ("optimize --output y --pass fold", 2, "fold-constants"),
        ("optimize --output y --seed 1", 2, "--seed needs --check"),
    ],
)
def test_bad_requests_write_nothing(cli, model, arguments, status, message):
    command, *options = arguments.split()
    assert message in cli(command, model, *options, "-o", "out.pb", status=status).stderr
    assert not Path("out.pb").exists()


def test_repair_says_what_it_could_not_mend(cli):
    graph = starting()
    add(graph, "y", "Neg", "x", T="int32", _class=["loc:@gone"])
    save(graph, "broken.pb")
    result = cli("repair", "broken.pb", "-o", "out.pb", status=1)
    assert "Dropped colocation with missing nodes: 'y'" in result.stdout
    assert "1 error could not be mended" in result.stderr
    assert not Path("out.pb").exists()
    assert "still invalid" in cli("repair", "broken.pb", "--partial", "-o", "out.pb").stderr


def test_the_passes_are_listed(cli):
    rows = [line.split()[:2] for line in cli("optimize", "--list").stdout.splitlines()]
    assert ["prune", "default"] in rows
    assert ["drop-dropout", "on"] in rows
