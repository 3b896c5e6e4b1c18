"""Each script in samples/python checks its own result, so running it is its test."""

import runpy
from pathlib import Path

import pytest

SAMPLES = sorted((Path(__file__).parent.parent / "samples" / "python").glob("*.py"))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_a_sample_runs_from_any_folder(sample, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(sample), run_name="__main__")
    assert capsys.readouterr().out
