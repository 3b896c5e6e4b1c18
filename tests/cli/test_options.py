"""Options mean the same in every command."""

import json
import re
from pathlib import Path

import pytest

from graphtool import Graph, load, proto, save
from graphtool.compare.arrays import DEFAULT_ATOL, DEFAULT_RTOL
from tests.builders import placeholder
from tests.validate.models import dense


@pytest.fixture(autouse=True)
def frozen(cli):
    save(dense(), "a.pb")


@pytest.mark.parametrize(
    "command", ["convert a.pb", "run a.pb --random-feeds", "checkpoint export a", "checkpoint rename a"]
)
def test_no_file_is_named_after_standard_output(cli, command):
    assert "standard output" in cli(*command.split(), "-o", "-", status=2).stderr
    assert not Path("-").exists()


def test_a_report_can_go_to_standard_output(cli):
    assert json.loads(cli("validate", "a.pb", "--json", "-o", "-").stdout)
    assert not Path("-").exists()


@pytest.mark.parametrize(("name", "mark"), [("r.xml", "<testsuite"), ("r.sarif", '"2.1.0"'), ("r.txt", "passed: a.pb")])
def test_the_suffix_names_the_format_of_a_report(cli, name, mark):
    cli("validate", "a.pb", "-o", name)
    assert mark in Path(name).read_text()


@pytest.mark.parametrize("command", ["import - --into -", "diff - -", "view - --against - -o a.dot"])
def test_standard_input_is_read_once(cli, command):
    assert "only one" in cli(*command.split(), status=2).stderr


def test_options_of_a_run_need_the_run(cli):
    assert "--seed needs --run" in cli("diff", "a.pb", "a.pb", "--seed", 1, status=2).stderr


def test_a_timeout_of_zero_is_no_limit(cli):
    cli("run", "a.pb", "--random-feeds", "--timeout", 0)


def test_a_flag_may_be_spelt_as_in_python(cli):
    graph = Graph()
    placeholder(graph, "flags", dtype="bool")
    save(graph, "flags.pb")
    assert "[True, False]" in cli("run", "flags.pb", "--feed", "flags=[True, False]", "--fetch", "flags").stdout.title()


def test_tags_choose_the_meta_graph_to_import_into(cli):
    metas = [
        {"meta_info_def": {"tags": [tag]}, "graph_def": {"node": [{"name": tag, "op": "NoOp"}]}}
        for tag in ("train", "eval")
    ]
    Path("both.pb").write_bytes(proto.SavedModel(saved_model_schema_version=1, meta_graphs=metas).SerializeToString())
    cli("import", "a.pb", "--into", "both.pb", "--tags", "eval", "-o", "joined.pb")
    assert "eval" in load("joined.pb")
    cli("convert", "a.pb", "-o", "served")
    cli("import", "both.pb", "--into", "served", "--tags", "eval", "-o", "joined.pb")
    assert "import/eval" in load("joined.pb")


def test_a_misspelt_op_gets_the_nearest(cli):
    assert "did you mean 'MatMul'" in cli("inspect", "a.pb", "--op", "Matmul").stderr


def test_every_command_notes_a_model_that_cannot_be_served(cli):
    assert "without a signature" in cli("extract", "a.pb", "--output", "y", "-o", "part").stderr


@pytest.mark.parametrize("command", ["convert", "diff", "optimize", "run"])
def test_help_states_the_librarys_tolerances(cli, command):
    """The commands spell them out, so that `--help` need not import NumPy."""
    text = " ".join(cli(command, "--help").stdout.split())
    stated = [re.search(rf"--{name} [RA] .*?default: (?:0; )?([\d.e-]+)", text)[1] for name in ("rtol", "atol")]
    assert list(map(float, stated)) == [DEFAULT_RTOL, DEFAULT_ATOL]
