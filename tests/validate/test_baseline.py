"""Baselines and ignores for some paths, through the command as a repository uses it."""

import json
import shutil
from pathlib import Path

import pytest

from graphtool.diagnostics import Diagnostic, Location
from graphtool.validate import Baseline, FileReport, validate_files, write_baseline
from tests.stored_models import MODELS


def pinned(*names, op="NoOp"):
    return "".join(f'node {{ name: "{name}" op: "{op}" device: "/GPU:0" }}\n' for name in names)


@pytest.fixture
def gate(cli):
    """Write a model with two pinned nodes and its baseline, and return a function that checks new text."""
    Path("models").mkdir()
    Path("models/a.pbtxt").write_text(pinned("x", "y"))
    cli("validate", "models", "--strict", "--write-baseline", "known.json")

    def check(text, *options, status=0):
        Path("models/a.pbtxt").write_text(text)
        return cli("validate", "models", "--strict", "--baseline", "known.json", *options, status=status).stdout

    return check


def test_moving_nodes_and_lines_changes_nothing(cli, gate):
    before = Path("known.json").read_bytes()
    assert "2 known from the baseline" in gate('# Moved.\nnode { name: "new" op: "NoOp" }\n' + pinned("y", "x"))
    cli("validate", "models", "--write-baseline", "known.json")
    assert Path("known.json").read_bytes() == before


@pytest.mark.parametrize("options", [(), ("--jobs", 2)])
def test_the_same_code_at_another_node_fails_there(gate, options):
    Path("models/clean.pbtxt").write_text('node { name: "x" op: "NoOp" }')
    [finding] = json.loads(gate(pinned("x", "y", "z"), "--json", *options, status=1))["files"][0]["findings"]
    assert (finding["node"], finding["line"], "other node" in finding["message"]) == ("z", 3, False)


def test_a_mended_finding_excuses_no_other(gate):
    assert "1 fixed since" in gate(pinned("x"))
    assert "node 'w' (NoOp)" in (output := gate(pinned("x", "w", "z"), status=1))
    assert "also in 1 other node" in output
    gate(pinned("x", "y").replace("GPU:0", "GPU:1"), status=1)


@pytest.mark.parametrize("format", ["text", "json", "junit", "sarif", "github"])
def test_every_format_holds_only_what_is_new(gate, format):
    Path("models/b.pbtxt").write_text(pinned("fresh"))
    output = gate(pinned("x", "y"), "--format", format, status=1)
    assert "fresh" in output
    assert "node 'x'" not in output and '"node": "x"' not in output
    assert (
        "node 'x'" in (every := gate(pinned("x", "y"), "--format", format, "--baseline", "none", status=1))
        or '"node": "x"' in every
    )


def test_any_current_folder_any_checkout_and_any_name_of_a_saved_model(cli, tmp_path, monkeypatch):
    shutil.copytree(MODELS / "lookup", "one/m", ignore=shutil.ignore_patterns("*.data-*", "words.txt"))
    cli("validate", "one", status=1)
    cli("validate", "one", "--write-baseline", "one/known.json")
    Path("one").rename("two")
    cli("validate", tmp_path / "two/m/saved_model.pb", "--baseline", "two/known.json")
    monkeypatch.chdir("two/m")
    cli("validate", ".", "--baseline", "../known.json")


def test_a_new_export_numbers_its_functions_anew(tmp_path):
    def report(function):
        return [FileReport("m.pb", (Diagnostic("file-io", "it writes", Location("w", "WriteFile", function)),))]

    write_baseline(tmp_path / "known.json", report("__inference_serve_17"))
    baseline = Baseline(tmp_path / "known.json")
    assert baseline.subtract_from(report("__inference_serve_204")).known == 1
    assert baseline.subtract_from(report("__inference_train_17")).known == 0


def test_writing_keeps_the_models_that_were_not_checked_and_still_exist(cli, gate):
    for name in "bc":
        Path(f"models/{name}.pbtxt").write_text(pinned("x"))
        cli("validate", f"models/{name}.pbtxt", "--write-baseline", "known.json")
        Path("models/a.pbtxt").unlink(missing_ok=True)
    assert list(json.loads(Path("known.json").read_text())["models"]) == ["models/b.pbtxt", "models/c.pbtxt"]


def test_an_unrelated_file_is_recorded_but_a_missing_one_is_not(cli, gate):
    Path("models/other.pb").write_bytes(b"\xff\1\2")
    gate(pinned("x"), status=2)
    cli("validate", "models", "--write-baseline", "known.json")
    gate(pinned("x"))
    cli("validate", "modles", "--write-baseline", "new.json", status=2)
    assert not Path("new.json").exists()


@pytest.mark.parametrize("content", [pinned("x"), '{"name": "app"}', '{"graphtool_baseline": 2}'])
def test_no_other_file_is_replaced(cli, gate, content):
    Path("other").write_text(content)
    cli("validate", "models", "--write-baseline", "other", status=2)
    assert Path("other").read_text() == content


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_saved_on_windows(gate, encoding):
    Path("known.json").write_text(Path("known.json").read_text(), encoding, newline="\r\n")
    gate(pinned("x", "y"))


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        (": 1,", ": 2,", "upgrade graphtool"),
        ("graphtool_baseline", "ok", "no baseline"),
        ('"node": "x"', '"node": 1', "malformed"),
        ('"node": "x"', '"nod": "x"', "malformed"),
        ("  ]", "", "bad JSON"),
        ('  "models', '<<<<<<< HEAD\n  "models', "known.json:3: the baseline has an unresolved merge conflict"),
    ],
)
def test_a_faulty_baseline_is_named(cli, gate, old, new, says):
    Path("known.json").write_text(Path("known.json").read_text().replace(old, new))
    assert says in cli("validate", "models", "--baseline", "known.json", status=2).stderr


def test_the_setting(cli, gate, monkeypatch):
    Path("pyproject.toml").write_text('[tool.graphtool]\nstrict = true\nbaseline = "known.json"')
    monkeypatch.chdir("models")
    cli("validate", ".")
    cli("validate", ".", "--baseline", "none", status=1)
    Path("../known.json").unlink()
    assert "--write-baseline" in cli("validate", ".", status=2).stderr
    cli("validate", ".", "--write-baseline", "../known.json")


@pytest.mark.parametrize(
    ("pattern", "status"),
    [
        *((pattern, 0) for pattern in ("models", "models/", "./models/a.pbtxt", "*.pbtxt", "models/**/a.*", "/models")),
        *((pattern, 1) for pattern in ("model", "a.pbtxt", "models/b*")),
    ],
)
def test_ignores_for_a_path(cli, monkeypatch, pattern, status):
    Path("[v1]/models").mkdir(parents=True)
    Path("[v1]/models/a.pbtxt").write_text(pinned("x"))
    Path("[v1]/pyproject.toml").write_text(f'[tool.graphtool.per-path-ignores]\n"{pattern}" = ["pinned-device"]')
    monkeypatch.chdir("[v1]/models")
    cli("validate", "a.pbtxt", "--strict", status=status)


@pytest.mark.parametrize(("line", "says"), [('a = ["pined-device"]', "did you mean"), ('a.pb = ["cycle"]', "quotes")])
def test_a_mistake_in_the_ignores(cli, gate, line, says):
    Path("pyproject.toml").write_text(f"[tool.graphtool.per-path-ignores]\n{line}")
    assert says in cli("validate", "models", status=2).stderr


def test_ignores_in_the_library_leave_other_codes_and_paths(gate):
    Path("b.pbtxt").write_text(pinned("x"))
    Path("models/a.pbtxt").write_text(pinned("x", op="Odd"))
    reports = validate_files(["models/a.pbtxt", "b.pbtxt"], per_path_ignores={"models": ["pinned-device"]})
    assert [[finding.code for finding in report.findings] for report in reports] == [["unknown-op"], ["pinned-device"]]
