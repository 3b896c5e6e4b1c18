"""Whole models go through validate, run, freeze and optimize, and TensorFlow agrees with each file written."""

import pytest

pytestmark = pytest.mark.tensorflow
pytest.importorskip("tf_keras")

from tools.differential.whole_models import MODELS, check_model  # noqa: E402


@pytest.mark.parametrize("name", MODELS)
def test_model_agrees(name, tmp_path):
    check_model(name, tmp_path)
