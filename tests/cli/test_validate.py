import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from graphtool import save
from graphtool.graph.graph import Graph
from tests.builders import add
from tests.validate.models import X, call, copy_of, dense, function

ROOT = Path(__file__).parents[2]
HOSTILE = "\x1b[2J[bold]</testcase>&\n::error::x\r%0A##[error]\x00\ufffe"


@pytest.fixture
def models(cli):
    pinned = dense()
    pinned.update_node(pinned["y"], device="/gpu:0")
    for name, graph in {"good.pb": dense(), "pinned.pb": pinned, "broken.pbtxt": dense(weights=[[1.0]])}.items():
        save(graph, f"models/{name}")


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        ("models/good.pb --run --strict", 0, "passed: models/good.pb"),
        ("models/pinned.pb", 0, "warning[pinned-device]"),
        ("models/pinned.pb --strict", 1, "with --strict, warnings fail"),
        ("models/pinned.pb --strict --ignore pinned-device", 0, "0 warnings"),
        ("models", 1, "2 of 3 models passed (1 error, 1 warning)"),
        ("models --exclude *.pbtxt", 0, "2 of 2 models"),
        ("absent.pb models", 2, "2 of 4 models"),
        ("models/good.pb --deny-op Relu", 1, "error[denied-op]"),
        ("models/good.pb --deny-op Writefile", 0, "did you mean 'WriteFile'"),
        ("models/good.pb --ignore unknown_op", 2, "did you mean 'unknown-op'"),
        ("models/good.pb --target tf0.1", 2, "'tf1.15'"),
    ],
)
def test_status_and_words(cli, models, arguments, status, says):
    assert says in cli("validate", *arguments.split(), status=status).output


def test_standard_input(cli, models):
    assert "passed: standard input" in cli("validate", "-", stdin=Path("models/good.pb").read_bytes()).stdout


def findings(result):
    return [finding for file in json.loads(result.stdout)["files"] for finding in file["findings"]]


def test_findings_in_a_text_graph_have_lines(cli):
    body = "\nnode_def { op: 'Acme' name: 'y' }\n"
    Path("g.pbtxt").write_text("\n".join(["# node { name: 'x' }", X, X, call("y", "f"), function("f", body)]))
    found = findings(cli("validate", "g.pbtxt", "--json", status=1))
    assert [(each["code"], each["function"], each["line"]) for each in found] == [
        ("duplicate-name", None, 3),
        ("unknown-op", "f", 9),
    ]


def test_junit_goes_to_a_file_and_text_to_the_log(cli, models):
    log = cli("validate", "models", "absent.pb", "--format", "junit", "-o", "report.xml", status=2).stdout
    assert "error[shape-mismatch]" in log
    suite = ElementTree.parse("report.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "1"]
    assert [[child.tag for child in case] for case in suite] == [["failure"], [], ["system-out"], ["error"]]


def test_sarif(cli, models):
    document = json.loads(cli("validate", Path("models").absolute(), "--format", "sarif", status=1).stdout)
    (run,) = document["runs"]
    assert document["version"] == "2.1.0"
    assert [result["level"] for result in run["results"]] == ["error", "warning"]
    for result in run["results"]:
        rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
        assert rule["id"] == result["ruleId"]
        assert all(rule[part]["text"] for part in ("help", "shortDescription", "fullDescription"))
        assert len(result["locations"][0]["physicalLocation"]["region"]) == 4
    place = run["results"][0]["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "models/broken.pbtxt"
    line = Path("models/broken.pbtxt").read_text().splitlines()[place["region"]["startLine"]]
    assert line.strip() == 'name: "product"'
    assert place["region"]["endLine"] == place["region"]["startLine"]
    assert place["region"]["endColumn"] == len("node {") + 1


def test_an_alert_follows_its_node_and_differs_from_others(cli):
    def alerts(text):
        Path("g.pbtxt").write_text(text)
        results = json.loads(cli("validate", "g.pbtxt", "--format", "sarif", status=1).stdout)["runs"][0]["results"]
        return [result["partialFingerprints"]["primaryLocationLineHash"] for result in results]

    broken = "node { name: 'a' op: 'NoOp' input: ['^b', '^c'] }"
    assert len(set(alerts(broken))) == 2
    assert alerts(f"node {{ name: 'z' op: 'NoOp' }}\n\n{broken}") == alerts(broken)


def test_github_gets_paths_from_the_top_of_the_checkout(cli, models, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd()))
    monkeypatch.chdir("models")
    annotation = cli("validate", "./broken.pbtxt", "--format", "github", status=1).stdout
    assert re.match(
        r"::error file=models/broken.pbtxt,line=(\d+),title=[^:]*::models/broken.pbtxt:\1: node", annotation
    )
    assert '"uri": "models/broken.pbtxt"' in cli("validate", "broken.pbtxt", "--format", "sarif", status=1).stdout


@pytest.mark.parametrize("format", ["text", "json", "junit", "sarif", "github"])
def test_hostile_names_stay_text(cli, format):
    message = dense().as_graph_def()
    message.node.add(name=HOSTILE, op="NoOp")
    save(Graph.from_graph_def(message), "::error::a,b.pb")
    output = cli("validate", "::error::a,b.pb", "--format", format, status=1).stdout
    assert all(line.isprintable() for line in output.split("\n"))
    commands = [line for line in output.splitlines() if line.lstrip().startswith("::")]
    assert len(commands) == (format == "github")
    if format == "github":
        assert commands[0].startswith(
            "::error file=%3A%3Aerror%3A%3Aa%2Cb.pb,title=graphtool illegal-name::::error::a,b.pb: "
        )
        assert "##[" not in output
    if format == "junit":
        assert len(list(ElementTree.fromstring(output).iter("testcase"))) == 1
    if format == "json":
        assert json.loads(output)["files"][0]["findings"][0]["node"] == HOSTILE


def configure(text):
    Path("pyproject.toml").write_text(f"[tool.graphtool]\n{text}\n")


def test_settings_apply_below_their_folder_and_options_add_to_them(cli, models, monkeypatch):
    configure('strict = true\nformat = "json"\ndeny-op = ["Relu"]')
    monkeypatch.chdir("models")
    found = findings(cli("validate", "good.pb", "--deny-op", "MatMul", status=1))
    assert {finding["op"] for finding in found} == {"Relu", "MatMul"}
    cli("validate", "good.pb", "--config", "none")
    Path("../pyproject.toml").write_text("[tool.graphtool]\nstrict = true")
    cli("validate", "pinned.pb", status=1)
    cli("validate", "pinned.pb", "--no-strict")


def test_paths_in_settings_are_relative_to_their_file(cli, monkeypatch):
    graph = Graph()
    add(graph, "own", "AcmeSettings")
    save(graph, "models/custom.pb")
    Path("ops.pbtxt").write_text("op { name: 'AcmeSettings' }")
    configure('ops = ["ops.pbtxt"]\nconsumer-ops = "ops.pbtxt"')
    monkeypatch.chdir("models")
    cli("validate", "custom.pb")
    assert "consumer-lacks-op" in cli("validate", "custom.pb", "--target", "tf2.4", status=1).stdout


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("strikt = true", "did you mean 'strict'"),
        ('strict = "yes"', "must be true or false"),
        ("ignore = [1]", "must be a list of strings"),
        ('ignore = ["file-ops"]', "did you mean 'file-op'"),
        ('format = "xml"', "'xml' is not one of"),
        ("strict =", "cannot read the settings"),
    ],
)
def test_a_mistake_in_the_settings_is_named(cli, models, text, says):
    configure(text)
    assert says in cli("validate", "models/good.pb", status=2).stderr


def run_sample(*command, **variables):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(command, env=os.environ | {"PATH": path, **variables}, capture_output=True, text=True)


def test_the_shell_sample(models):
    assert run_sample(ROOT / "samples/ci/validate.sh", "models/good.pb").returncode == 0
    assert run_sample(ROOT / "samples/ci/validate.sh", "models/pinned.pb", "out.xml").returncode == 1
    assert ElementTree.parse("out.xml").getroot().get("failures") == "1"


def test_the_pytest_sample(models):
    sample = shutil.copy(ROOT / "samples/ci/test_models.py", ".")
    result = run_sample(
        sys.executable, "-m", "pytest", "-q", sample, MODELS="models", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1"
    )
    assert "1 failed, 2 passed" in result.stdout


def workflow_step(name):
    steps = yaml.safe_load((ROOT / "samples/ci/github-workflow.yml").read_text())["jobs"]["validate"]["steps"]
    return next(step["run"] for step in steps if step.get("name") == name)


def test_the_workflow_validates(cli):
    save(dense(), "models/a.pb")
    assert run_sample("sh", "-ec", workflow_step("Validate the models")).returncode == 0


@pytest.mark.parametrize(
    ("before", "after", "breaks"),
    [
        ({}, {"a.pb": None}, False),
        ({"deep/a.pbtxt": None}, {"deep/a.pbtxt": 1}, True),
        ({"a.pb": None, "b.pb": None}, {"a.pb": None}, True),
        ({"net/1": None}, {"net/1": 1}, True),
        ({"net/1": None}, {"a.pb": None}, True),
        ({"net/9": None}, {"net/9": None, "net/10": 1}, True),
        ({"net/1": None, "old/a.pb": None}, {"net/2": None}, False),
    ],
)
def test_the_workflow_compares_every_model(cli, before, after, breaks):
    configure('exclude = ["models/old"]')
    for top, batch_sizes in (("base/models", before), ("models", after)):
        for name, size in batch_sizes.items():
            save(dense(shape=(size, 2)), f"{top}/{name}")
    compared = run_sample(sys.executable, "-c", workflow_step("Keep callers working"))
    assert (compared.returncode, "breaks callers" in compared.stdout) == (breaks, breaks), compared.stderr


def test_the_hook_sees_the_models_that_a_search_does(cli):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    configure('exclude = ["old", "*.draft.pb"]')
    graphs = ["a.pb", "config.pbtxt", "g.json", "net.meta", "unity/brain.bytes"]
    for name in [*graphs, "old/a.pb", "b.draft.pb", ".cache/a.pb"]:
        save(dense(), name, "pb" if name.endswith(".bytes") else None)
    copy_of("lookup", Path("m"))
    others = {
        "m/lookup/fingerprint.pb": b"\x08\x01",
        "labels.pbtxt": b"item { id: 1 }",
        "package.json": b"{}",
        "unity/brain.bytes.meta": b"fileFormatVersion: 2\nguid: 1\n",
        "unity/level.bytes": bytes(range(256)),
    }
    for name, content in others.items():
        Path(name).write_bytes(content)

    def listed(*changed):
        taken = [name for name in changed if re.search(hook["files"], name)]
        return sorted(cli(*hook["entry"].split()[1:], *taken, "--list").stdout.split())

    everything = [path.as_posix() for path in Path().rglob("*") if path.is_file()]
    searched = sorted(map(os.path.normpath, cli("validate", ".", "--list").stdout.split()))
    assert listed(*everything) == searched == sorted([*graphs, "m/lookup"])
    assert listed("m/lookup/variables/variables.index") == ["m/lookup"]
    cli(*hook["entry"].split()[1:], "package.json", "old/a.pb")
    assert "passed: unity/brain.bytes" in cli("validate", "unity").stdout
