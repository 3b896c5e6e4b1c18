"""Keys, variables and layers inside functions, as the commands that read a model take them."""

import json

import numpy as np
import pytest

from tests.layered_model import saved_layered_model


@pytest.fixture
def on_model(cli):
    path = saved_layered_model()
    return lambda command, *arguments, **options: cli(command, path, *arguments, **options)


def values(result):
    return {name: entry["values"] for name, entry in json.loads(result.stdout)["results"].items()}


def test_run_keys_its_results_as_they_were_typed(on_model):
    fetches = ["--fetch", "hidden/Relu", "--fetch", "scores", "--fetch", "hidden/kernel", "--fetch", "Variable:0"]
    assert values(on_model("run", "--feed", "pixels=[1,1]", *fetches, "--json")) == {
        "hidden/Relu": [2, 0],
        "scores": [-2, 0],
        "hidden/kernel": [2, -3],
        "Variable:0": [2, -3],
    }


def test_run_feeds_layers_and_variables(on_model):
    assert values(on_model("run", "--feed", "hidden/Mul=[4,5]", "--random-feeds", "--json")) == {"scores": [-4, -5]}
    np.savez("feeds.npz", **{"pixels": [1, 2], "hidden/kernel": [3, 4]})
    assert values(on_model("run", "--feeds", "feeds.npz", "--setup", "hidden/Mul", "--json")) == {"scores": [-3, -8]}


def test_run_lists_the_paths_of_a_layer_that_is_executed_twice(on_model):
    options = ["--signature", "twice", "--feed", "start=[-1,-1]", "--json", "--fetch"]
    assert "again/net/hidden/Mul" in on_model("run", *options, "hidden/Mul", status=1).output
    assert list(values(on_model("run", *options, "again/net/hidden/Mul")).values()) == [[0, 9]]


def test_a_golden_file_may_spell_a_name_otherwise_or_hold_only_layers(on_model):
    np.savez("golden.npz", **{"net/hidden/Relu": np.float32([2, 0])})
    for fetch in ([], ["--fetch", "hidden/Relu"]):
        assert "As expected" in on_model("run", "--feed", "pixels=[1,1]", *fetch, "--expect", "golden.npz").output
        on_model("run", "--feed", "pixels=[2,1]", *fetch, "--expect", "golden.npz", status=1)


def test_find_puts_what_is_served_first(on_model):
    def found(*options):
        result = on_model("inspect", "--op", "Relu", "--op", "Placeholder", *options, "--json")
        return [(match["served"], match["references"]) for match in json.loads(result.stdout)["matches"]]

    assert found() == [(True, ["serving_x"]), (True, ["net/hidden/Relu"]), (False, ["saver_filename"])]
    assert sorted(found("--signature", "twice")[1][1]) == ["again/net/hidden/Relu", "call/net/hidden/Relu"]


@pytest.mark.parametrize(
    ("name", "meant"), [("hidden/Relu", "net/hidden/Relu"), ("pixels", "serving_x"), ("hidden/kernel", "Variable")]
)
def test_inspect_shows_a_node_by_any_name(on_model, name, meant):
    assert json.loads(on_model("inspect", "--node", name, "--json").stdout)["node"]["name"] == meant


@pytest.mark.parametrize(
    ("options", "shown", "left_out"),
    [
        (["--around", "hidden/Relu", "--radius", 1], "Neg", "serving_x"),
        (["--scope", "net/hidden"], "Relu", "Neg"),
        (["--scope", "call/net/out"], "Neg", "Relu"),
        (["--around", "hidden/Mul", "--around", "pixels", "--radius", 0], "serving_x", "Neg"),
    ],
)
def test_view_finds_names_inside_functions(on_model, options, shown, left_out):
    picture = on_model("view", *options, "-o", "-", "--to", "mermaid").stdout
    assert f"{shown}</b>" in picture
    assert f"{left_out}</b>" not in picture
