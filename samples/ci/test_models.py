"""One pytest test for each model in a folder. Run it with: MODELS=path/to/models pytest test_models.py"""

import os
from pathlib import Path

import pytest

import graphtool
from graphtool.validate import find_models, validate

MODELS = os.environ.get("MODELS", str(Path(__file__).parent.parent / "models"))


@pytest.mark.parametrize("path", find_models([MODELS]))
def test_model_is_sound(path):
    findings = validate(graphtool.load(path), run=True, deny_ops=["*PyFunc*"])
    errors = [str(finding) for finding in findings if finding.severity == "error"]
    assert not errors, "\n".join(errors)
