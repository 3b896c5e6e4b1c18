import json
from pathlib import Path

import pytest

import graphtool as gt

SAMPLES = Path(__file__).parents[2] / "samples"
DIGITS, PRODUCT = SAMPLES / "models/digits.pb", SAMPLES / "models/product.pbtxt"
SIZE_LIMIT = SAMPLES / "plugins/size_limit.py"


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setenv("MAX_MODEL_BYTES", "1000")


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_sample_refuses_a_large_model(cli, jobs):
    report = cli("validate", DIGITS, PRODUCT, "--plugin", SIZE_LIMIT, "--jobs", jobs, "--json", status=1)
    files = json.loads(report.stdout)["files"]
    assert [[finding["code"] for finding in file["findings"]] for file in files] == [["model-too-large"], []]


def test_a_plugins_code_can_be_ignored(cli):
    cli("validate", DIGITS, "--plugin", SIZE_LIMIT, "--ignore", "model-too-large")


def test_an_entry_point_or_module_loads_only_when_it_is_named(cli, tmp_path, monkeypatch):
    info = tmp_path / "acme-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[graphtool.checks]\nacme-size = acme_checks\n")
    (tmp_path / "acme_checks.py").write_text(SIZE_LIMIT.read_text())
    monkeypatch.syspath_prepend(tmp_path)
    cli("validate", DIGITS)
    for name in ("acme-size", "acme_checks"):
        assert "model-too-large" in cli("validate", DIGITS, "--plugin", name, status=1).output


def test_settings_load_no_code(cli):
    Path("mine.py").write_text("open('loaded', 'w')")
    Path("pyproject.toml").write_text('[tool.graphtool]\nplugin = "mine.py"\n')
    assert "--plugin" in cli("validate", DIGITS, status=2).output
    assert not Path("loaded").exists()


@pytest.mark.parametrize(
    ("plugin", "text", "words"),
    [
        ("absent.py", "", "no Python file"),
        ("mine", "", "'mine.py'"),
        ("mine.py", "", "has no check"),
        ("mine.py", "def (", "SyntaxError"),
        ("mine.py", "raise SystemExit(0)", "mine.py:1 with SystemExit"),
    ],
)
def test_a_bad_plugin_is_named(cli, plugin, text, words):
    Path("mine.py").write_text(text)
    output = cli("validate", DIGITS, "--plugin", plugin, status=2).output
    assert plugin in output and words in output


def test_a_failing_check_costs_neither_the_graph_nor_the_other_findings():
    def spoil(graph):
        graph.remove_nodes(list(graph))
        raise KeyError("oops")

    graph = gt.load(DIGITS)
    findings = gt.validate(graph, checks=[spoil, lambda graph: ["words"], SIZE_LIMIT])
    assert [finding.code for finding in findings] == ["plugin-failed", "plugin-failed", "model-too-large"]
    assert "'spoil' failed at" in findings[0].message
    assert len(graph) == len(gt.load(DIGITS))


def test_a_check_that_cannot_reach_other_processes_is_refused():
    with pytest.raises(gt.UsageError, match="another process"):
        gt.validate.validate_files([DIGITS, PRODUCT], checks=[lambda graph: ()], jobs=2)


def test_what_a_plugin_prints_stays_out_of_the_report(cli):
    Path("talks.py").write_text("import graphtool\n@graphtool.validate.check('x')\ndef talk(graph): print('hello')\n")
    result = cli("validate", DIGITS, "--plugin", "talks.py", "--json")
    assert (json.loads(result.stdout)["ok"], result.stderr) == (True, "hello\n")
