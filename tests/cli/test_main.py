import os
import subprocess
import sys
from pathlib import Path

import pytest

DIGITS = Path(__file__).parents[2] / "samples/models/digits.pb"
COMMAND = [sys.executable, "-m", "graphtool_cli"]


def test_a_misspelt_command_gets_the_nearest(cli):
    assert "did you mean 'inspect'" in cli("inspct", status=2).output
    assert "did you mean 'convert'?" in cli("export", status=2).output


def test_the_list_of_commands_is_not_cut(cli):
    assert "..." not in cli("--help").output.partition("Commands:")[2]


def test_an_interrupt_has_its_own_status(cli, monkeypatch):
    def interrupt(*_arguments, **_options):
        raise KeyboardInterrupt

    monkeypatch.setattr("graphtool.load", interrupt)
    assert cli("inspect", DIGITS, status=130).output == ""


def test_any_name_prints_in_any_locale(tmp_path):
    (path := tmp_path / "graph.pbtxt").write_text('node { name: "漢" op: "Placeholder" }', encoding="utf-8")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*COMMAND, "inspect", path], env=environment, capture_output=True, check=True)
    assert "漢".encode() in done.stdout


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "inspect", DIGITS], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named():
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([*COMMAND, "inspect", DIGITS], stdout=full, stderr=subprocess.PIPE, text=True)
    assert "error[cannot-write]: standard output" in done.stderr
    assert done.returncode and "Traceback" not in done.stderr


def test_completion_offers_commands_and_options():
    def completed(words):
        typed = {"COMP_WORDS": words, "COMP_CWORD": str(words.count(" ")), "_GRAPHTOOL_COMPLETE": "bash_complete"}
        program = Path(sys.executable).with_name("graphtool")
        return subprocess.run([program], env=os.environ | typed, capture_output=True, text=True).stdout.split()

    assert completed("graphtool ins") == ["plain,inspect"]
    assert completed("graphtool copy --mini") == ["plain,--minimal"]


def test_help_lists_every_command_under_one_job(cli):
    from graphtool_cli.main import JOBS, main

    assert sorted(name for names in JOBS.values() for name in names) == main.list_commands(None)
    assert all(f"{job}:\n  {names[0]} " in cli("--help").output for job, names in JOBS.items())
