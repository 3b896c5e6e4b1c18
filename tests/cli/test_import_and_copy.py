import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import graphtool

SAMPLES = Path(__file__).parents[2] / "samples"
PRODUCT, DIGITS, PREPROCESS = (SAMPLES / "models" / name for name in ("product.pbtxt", "digits.pb", "preprocess.pbtxt"))


@pytest.mark.skipif(sys.platform == "win32", reason="the demo is a shell script")
def test_the_demo_reads_the_digit_by_both_signatures(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    demo = subprocess.run(
        [SAMPLES / "demo.sh", tmp_path], env={**os.environ, "PATH": path}, capture_output=True, text=True, check=True
    )
    assert " ".join(demo.stdout.split()).count("digit int64 [1] [2]") == 2


def test_import_sums_up(cli):
    arguments = ("import", DIGITS, "--into", PREPROCESS, "--map", "pixels=scaled", "--return", "digit:0")
    summary = " ".join(cli(*arguments, "-o", "out.pb").stdout.split())
    assert "added 14 nodes mapped 1 edge filled" in summary and "digit:0 -> import/digit:0" in summary
    document = json.loads(cli(*arguments, "--json").stdout)
    assert (document["prefix"], document["returned"], document["mapped_edges"]) == ("import", ["import/digit:0"], 1)
    assert len(graphtool.load("out.pb")) == len(graphtool.load(DIGITS)) + len(graphtool.load(PREPROCESS))


def test_a_refusal_names_file_and_guess_and_touches_no_output(cli):
    Path("out.pb").write_bytes(b"precious")
    message = cli("import", DIGITS, "--into", PREPROCESS, "--map", "pixel=scaled", "-o", "out.pb", status=1).stderr
    assert "digits.pb" in message and "did you mean 'pixels'" in message
    assert Path("out.pb").read_bytes() == b"precious"


@pytest.mark.parametrize(
    "arguments", [("--map", "x"), ("--map", "x=y"), ("--into", "absent.pb"), ("--target", "tf0.1")]
)
def test_wrong_usage(cli, arguments):
    assert cli("import", PRODUCT, *arguments, status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_swap_file(cli, encoding):
    Path("swaps.json").write_text('{\r\n"x": "qx"\r\n}', encoding=encoding)
    result = cli("copy", PRODUCT, "z:0", "y", "--swap-file", "swaps.json", "-o", "out.pbtxt", "--json")
    assert json.loads(result.stdout)["copied"] == {"z:0": "copied/z:0", "y": "copied/y"}
    assert graphtool.Session(graphtool.load("out.pbtxt")).run(["z:0", "copied/z:0"]) == [6, 12]


@pytest.mark.parametrize("text", ["x=qx", '[["x", "qx"]]', '{"x": 4}', '{"x": "qx", "x": "y"}', "[" * 100_000])
def test_bad_swap_file(cli, text):
    Path("swaps.json").write_text(text)
    assert "swaps.json" in cli("copy", PRODUCT, "z", "--swap-file", "swaps.json", status=2).stderr


def test_a_swap_that_is_never_reached_earns_a_warning(cli):
    assert "no copy reads 'qx:0'" in cli("copy", PRODUCT, "z", "--swap", "qx=x").stderr
