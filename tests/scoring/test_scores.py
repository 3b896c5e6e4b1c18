import json
from pathlib import Path

import numpy as np
import pytest

from graphtool import GraphError, UsageError, load_variable, proto, save, score, tensor_limit
from graphtool.runtime.feeding.random_feeds import random_feeds
from graphtool.system.progress import on_progress
from tests.builders import add, constant
from tests.record_files import framed
from tests.scoring.models import DyingPart, echo, parsing_sequences, people, summing, written

FIVE = "x\n3\n1\n4\n5\n2\n"


@pytest.mark.parametrize(
    ("size", "batch", "steps"), [(None, 2, 3), (None, 1, 5), (None, None, 1), (3, None, 2), (1, 1, 5)]
)
def test_each_row_gets_its_result_whatever_the_batch(size, batch, steps):
    scores = score(echo(x=("float32", (size,))), written("a.csv", FIVE), batch=batch)
    assert (scores.results["x_out:0"].tolist(), scores.steps) == ([3, 1, 4, 5, 2], steps)


@pytest.mark.parametrize(("shape", "value", "batch"), [((), 7, None), ((2,), [1, 2], None), ((None,), [1, 2], 0)])
def test_a_model_without_a_batch_axis_takes_a_row_at_a_time(shape, value, batch):
    path = written("a.jsonl", f"{json.dumps({'x': value})}\n" * 3)
    assert score(echo(x=("int32", shape)), path, batch=batch).results["x_out:0"].tolist() == [value] * 3


def reducing(size):
    graph = echo(x=("float32", (size,)))
    constant(graph, "axis", 0)
    constant(graph, "names", ["a", "b", "c", "d", "e"])
    add(graph, "classes", "Identity", "names", "^x")
    add(graph, "mean", "Mean", "x", "axis")
    add(graph, "centred", "Sub", "x", "mean")
    add(graph, "running", "Cumsum", "x", "axis")
    add(graph, "squeezed", "Squeeze", "x")
    return graph


@pytest.mark.parametrize("size", [None, 5])
@pytest.mark.parametrize("output", ["mean", "classes", "running"])
def test_an_output_without_a_row_for_each_row_is_refused(size, output):
    with pytest.raises(GraphError, match=f"'{output}' has no row for each input row"):
        score(reducing(size), written("a.csv", FIVE), "out.npz", fetches=["x_out", output])
    assert not Path("out.npz").exists()


def test_in_batches_of_one_all_of_an_output_is_the_row():
    results = score(reducing(None), written("a.csv", FIVE), fetches=["mean", "x_out"], batch=1).results
    assert results["mean"].tolist() == results["x_out"].tolist() == [3, 1, 4, 5, 2]


def test_a_last_row_that_is_squeezed_away_is_scored():
    results = score(reducing(None), written("a.csv", FIVE), fetches=["squeezed"], batch=2).results
    assert results["squeezed"].tolist() == [3, 1, 4, 5, 2]


def test_filling_a_batch_never_changes_a_result():
    with pytest.raises(GraphError, match=r"a\.csv:6: .* has 1 of 4 rows"):
        score(reducing(4), written("a.csv", FIVE), fetches=["centred"])
    scores = score(reducing(4), "a.csv", fetches=["centred"], drop_remainder=True)
    assert (scores.rows, [each.code for each in scores.warnings]) == (4, ["batch-dependent", "not-scored"])


def test_each_format_holds_the_rows_in_order():
    path = written("a.csv", "id,town,age\n01,=1+1,0.1\n02,a much longer name,nan\n03,-x,-3\n")
    for suffix in ("csv", "jsonl", "npz"):
        score(people(), path, f"out.{suffix}", fetches=["town_out", "age_out"], keep=["id"], batch=2)
    lines = ["id,town_out,age_out", "01,'=1+1,0.1", "02,a much longer name,nan", "03,'-x,-3.0"]
    assert Path("out.csv").read_text().splitlines() == lines
    rows = [list(json.loads(line).values()) for line in Path("out.jsonl").read_text().splitlines()]
    assert rows == [["01", "=1+1", 0.1], ["02", "a much longer name", "NaN"], ["03", "-x", -3]]
    with np.load("out.npz") as arrays:
        assert arrays["town_out"].tolist() == [b"=1+1", b"a much longer name", b"-x"]
        np.testing.assert_array_equal(arrays["age_out"], np.float32([0.1, np.nan, -3]), strict=True)


def test_rows_of_different_lengths_fit_only_json_lines():
    model, path = echo(x=("int32", (None, None))), written("a.jsonl", '{"x": [1]}\n{"x": [2, 3]}\n')
    score(model, path, "out.jsonl", fetches=["x_out"])
    assert Path("out.jsonl").read_text() == '{"x_out": [1]}\n{"x_out": [2, 3]}\n'
    with pytest.raises(GraphError, match=r"a\.jsonl:2: output 'x_out:0' has the shape \[2\] here"):
        score(model, path, "out.npz")


def test_progress_counts_the_bytes():
    reports = []
    with on_progress(lambda *report: reports.append(report)):
        score(echo(x=("float32", (None,))), written("a.csv", FIVE))
    assert reports[-1] == ("scoring records", len(FIVE), len(FIVE))


def test_training_runs_each_row_once_and_keeps_the_variables(cli):
    save(summing(2), "m.pb")
    training = "run", "m.pb", "--setup", "init", "--fetch", "train", "--fetch", "loss", "--save-checkpoint", "c/1"
    records = "--records", written("a.csv", FIVE)
    assert "would train on them" in cli(*training, *records, status=1).stderr
    assert "in one process" in cli(*training, *records, *records, "--jobs", 2, status=2).stderr
    assert not Path("c").exists()
    document = json.loads(cli(*training, *records, *records, "--json").stdout)
    assert (document["rows"], document["step_values"]) == (10, {"loss": [4, 9, 5, 5, 7]})
    assert load_variable("c/1", "total") == 30
    cli("run", "m.pb", "--checkpoint", "c/1", "--feed", "x=[1,2]", "--setup", "train", "--save-checkpoint", "c/1")
    assert load_variable("c/1", "total") == 33


def test_expected_results_need_no_kept_column(cli):
    save(echo(x=("float32", (None,))), "m.pb")
    command = "run", "m.pb", "--records", written("a.csv", FIVE), "--keep", "x", "--fetch", "x_out", "--expect", "g.npz"
    for last, status in ((2, 0), (7, 1)):
        np.savez("g.npz", x_out=np.float32([3, 1, 4, 5, last]))
        cli(*command, status=status)


def test_options_that_would_do_nothing_are_refused(cli):
    assert "--batch needs --records" in cli("run", "m.pb", "--batch", 2, status=2).stderr
    assert "does not go with --records" in cli("run", "m.pb", "--records", "a", "--repeat", 2, status=2).stderr


@pytest.fixture
def shards():
    save(people(), "m.pb")
    for number in range(3):
        written(f"d/{number}.csv", "town,age\n" + "".join(f"{'x' * number}a,{number}.{row}\n" for row in range(5)))
    score("m.pb", "d", "alone.npz", batch=2)


def assert_as_alone(path):
    with np.load(path) as found, np.load("alone.npz") as expected:
        assert {key: found[key].tolist() for key in found} == {key: expected[key].tolist() for key in expected}


def test_processes_give_the_same_file_and_the_same_error(shards, cli):
    cli("run", "m.pb", "--records", "d", "--jobs", 2, "-o", "shared.npz")
    assert_as_alone("shared.npz")
    written("d/3.csv", "town,age\na,old\n")
    with pytest.raises(GraphError, match=r"3\.csv:2: column 'age'"):
        score("m.pb", "d", "failed.npz", jobs=2)
    assert {path.name for path in Path().iterdir()} == {"alone.npz", "d", "m.pb", "shared.npz"}
    with pytest.raises(UsageError, match="by its path"):
        score(people(), "d", jobs=2)


def test_a_cluster_gives_the_same_file(shards):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 1, "threads_per_worker": 2}
    scheduler = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with distributed.LocalCluster(**options, scheduler_kwargs=scheduler) as cluster:
        score("m.pb", "d", "shared.npz", scheduler=cluster.scheduler_address)
    assert_as_alone("shared.npz")


def test_the_rows_of_a_worker_that_died_are_written_once(shards, monkeypatch):
    score("m.pb", "d", "alone.csv")
    monkeypatch.setattr("graphtool.scoring.scores.part_type", lambda _out: DyingPart)
    score("m.pb", "d", "shared.csv", batch=2, jobs=2)
    assert Path("died").exists()
    assert Path("shared.csv").read_text() == Path("alone.csv").read_text()


def test_only_results_that_are_gathered_have_a_limit():
    rows = written("rows.csv", "x\n" + "1\n" * 1000)
    with tensor_limit(3000):
        assert score(echo(x=("float32", (None,))), rows, "out.csv").rows == 1000
        with pytest.raises(GraphError, match=r"rows\.csv:514: .* limit for gathering"):
            score(echo(x=("float32", (None,))), rows)


def test_sequence_examples_are_made_up_and_scored_as_they_are():
    graph = parsing_sequences()
    record = random_feeds(graph, ["total"])["record:0"].item()
    example = proto.SequenceExample.FromString(record)
    steps = [step.float_list.value[:] for step in example.feature_lists.feature_list["steps"].feature]
    total = example.context.feature["age"].float_list.value[0] + np.sum(steps)
    scores = score(graph, written("rows.tfrecord", framed(record, record, record)))
    assert scores.results["total:0"] == pytest.approx([total] * 3)
