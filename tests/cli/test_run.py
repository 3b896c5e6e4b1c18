import json
from pathlib import Path

import numpy as np
import pytest

from graphtool import proto
from graphtool.formats.writing import save
from graphtool.graph.graph import Graph
from tests.builders import add, constant, counting_loop, placeholder


@pytest.fixture
def graph():
    graph = Graph()
    placeholder(graph, "x", (None, 2))
    constant(graph, "w", [2.0, 3.0])
    add(graph, "y", "Mul", "x", "w")
    return graph


@pytest.fixture
def run(cli, graph):
    def run(*arguments, **options):
        path = "model.pb" if graph.meta is None else "model.meta"
        save(graph, path)
        return cli("run", path, *arguments, **options)

    return run


def values(result):
    return {name: entry["values"] for name, entry in json.loads(result.stdout)["results"].items()}


def test_without_a_fetch_the_likely_outputs_are_shown(run):
    assert run("--feed", "x=[[1, 2.5]]").stdout.splitlines()[1].strip().split(None, 3) == [
        "y:0",
        "float32",
        "[1,2]",
        "[[2, 7.5]]",
    ]


def test_feeds_from_files_and_results_keyed_as_typed(run):
    np.savez("feeds.npz", **{"x:0": np.ones((1, 2)), "w": np.zeros(2)})
    np.save("w.npy", np.array([4, 5]))
    run("--feeds", "feeds.npz", "--feed", "w:0=w.npy", "--fetch", "y", "--fetch", "x:0", "-o", "out.npz")
    assert {name: array.tolist() for name, array in np.load("out.npz").items()} == {"y": [[4, 5]], "x:0": [[1, 1]]}


@pytest.mark.parametrize(
    ("text", "expected"), [("12", ["12"]), ("", [""]), ('["a", "é"]', ["a", "é"]), ("@note", ["a\nb"])]
)
def test_string_feeds(run, graph, text, expected):
    placeholder(graph, "s", (None,), "string")
    Path("note").write_bytes(b"a\nb")
    assert values(run("--feed", f"s={text}", "--fetch", "s", "--json")) == {"s": expected}


def test_a_json_object_is_an_example(run, graph):
    placeholder(graph, "s", (None,), "string")
    run("--feed", 's={"age": 31, "size": [1, 2.5], "name": "Al"}', "--fetch", "s", "-o", "out.npz")
    features = proto.Example.FromString(bytes(np.load("out.npz")["s"][0])).features.feature
    found = features["age"].int64_list, features["size"].float_list, features["name"].bytes_list
    assert [list(kind.value) for kind in found] == [[31], [1, 2.5], [b"Al"]]


def test_bfloat16_is_saved_as_float32_and_json_stays_valid(run, graph):
    add(graph, "half", "Cast", "y", SrcT="float32", DstT="bfloat16")
    run("--feed", "x=[[1, 2]]", "-o", "out.npz")
    assert np.load("out.npz")["half:0"].dtype == np.float32
    assert values(run("--feed", "x=[[NaN, -Infinity]]", "--json")) == {"half:0": [["NaN", "-Infinity"]]}


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([], 1, "--feed x=VALUE"),
        (["--feed", "x=[1,"], 1, "not JSON"),
        (["--feed", "xx=1"], 1, "did you mean 'x'"),
        (["--feed", "x=[[1,2]]", "--feed", "x:0=[[3,4]]"], 2, "fed twice"),
        (["--feed", "x=gone.npy"], 2, "gone.npy"),
        (["--feeds", "model.pb"], 2, "not a usable .npz"),
        (["--feeds", "pickled.npz"], 2, "never loaded"),
        (["--signature", "serve"], 1, "no signature 'serve'"),
    ],
)
def test_refusals_write_nothing(run, arguments, status, words):
    np.savez("pickled.npz", x=np.array([{}], object))
    assert words in run(*arguments, "-o", "out.npz", status=status).stderr
    assert not Path("out.npz").exists()


def test_expect(run):
    np.savez("golden.npz", y=[[2.0, 6.1]])
    arguments = "--feed", "x=[[1, 2]]", "--expect", "golden.npz"
    assert "by up to 0.1" in run(*arguments, status=1).stderr
    assert "As expected" in run(*arguments, "--fetch", "y:0", "--atol", 0.2).stdout
    assert "no such array" in run(*arguments, "--fetch", "w", status=1).stderr


def test_setups_run_in_order_and_repeats_are_steps(run, graph):
    add(graph, "v", "VariableV2", dtype="float32", shape=(2,))
    add(graph, "init", "Assign", "v", "w")
    add(graph, "bump", "AssignAdd", "v", "w")
    result = run("--setup", "init", "--setup", "bump", "--fetch", "bump", "--repeat", 8, "--profile", "--json")
    document = json.loads(result.stdout)
    assert values(result) == {"bump": [20, 30]}
    assert set(document["timing"]) == {"steps", "first_ms", "median_ms"}
    assert {cost["name"]: cost["calls"] for cost in document["profile"]["ops"]}["AssignAdd"] == 8


def test_random_feeds_follow_the_seed(run):
    first, again, other = (values(run("--random-feeds", "--seed", seed, "--json")) for seed in (1, 1, 2))
    assert first == again != other


def signature(inputs, outputs):
    inputs, outputs = ({key: proto.TensorInfo(**info) for key, info in infos.items()} for infos in (inputs, outputs))
    return proto.SignatureDef(inputs=inputs, outputs=outputs)


def test_two_keys_for_one_tensor_may_be_fed_the_same_value(run, graph):
    inputs = {"first": {"name": "x:0"}, "second": {"name": "x:0"}}
    graph.meta = proto.MetaGraphDef(signature_def={"only": signature(inputs, {"y": {"name": "y:0"}})})
    np.savez("feeds.npz", first=[[1, 2]], second=[[1.0, 2.0]])
    assert values(run("--feeds", "feeds.npz", "--json")) == {"y": [[2, 6]]}


@pytest.mark.parametrize(("option", "is_fused"), [("--fast-paths", True), ("--no-fast-paths", False)])
def test_fast_paths_can_be_switched_off(run, graph, monkeypatch, option, is_fused):
    replays = []
    monkeypatch.setattr("graphtool.runtime.fast.region.Replay", lambda *parts, **_: replays.append(parts))
    add(graph, "z", "Neg", "y")
    assert values(run("--feed", "x=[[1, 2]]", "--repeat", 3, "--json", option)) == {"z:0": [[-2, -6]]}
    assert bool(replays) == is_fused


def test_a_signature_names_the_feeds_and_results(run, graph):
    sparse = {"values_tensor_name": "y:0", "indices_tensor_name": "x:0", "dense_shape_tensor_name": "w:0"}
    inputs = {"pair": {"name": "x:0", "dtype": 3}}
    outputs = {"product": {"name": "y:0"}, "sparse": {"coo_sparse": sparse}}
    graph.meta = proto.MetaGraphDef(signature_def={"only": signature(inputs, outputs)})
    result = run("--feed", "pair=[[1, 2]]", "--json")
    assert list(values(result)) == ["product", "sparse/indices", "sparse/values", "sparse/dense_shape"]
    assert "warning[signature-mismatch]" in result.stderr
    assert "--feed pair=VALUE" in run("--signature", "only", status=1).stderr


@pytest.mark.parametrize(
    ("option", "code"), [(("--timeout", 0.05), "timeout"), (("--max-iterations", 99), "iteration-limit")]
)
def test_an_endless_loop(run, graph, option, code):
    counting_loop(graph, "loop", constant(graph, "zero", 0).name, constant(graph, "one", 1).name, "zero")
    assert f"error[{code}]" in run("--fetch", "loop/exit", *option, status=1).stderr


def test_files_need_allow_io(run, graph):
    add(graph, "write", "WriteFile", constant(graph, "path", "made.txt").name, "path")
    assert "--allow-io" in run("--fetch", "write", status=1).stderr
    assert not Path("made.txt").exists()
    run("--fetch", "write", "--allow-io")
    assert Path("made.txt").read_text() == "made.txt"


def test_escape_codes_in_results_stay_text(run, graph):
    constant(graph, "s", "\x1b[31m[bold]")
    assert "'\\x1b[31m[bold]'" in run("--fetch", "s").stdout
