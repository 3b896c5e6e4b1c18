"""A short run of the differential tool for models, and proof that it sees a wrong model."""

import pytest

pytestmark = pytest.mark.tensorflow
pytest.importorskip("tf_keras")

from tools.differential.models import sequences  # noqa: E402
from tools.differential.models.given_models import try_model  # noqa: E402
from tools.differential.models.pool import exported  # noqa: E402

POOL_SIZE = 16  # Twins of each kind.


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    return tmp_path_factory.mktemp("pool")


@pytest.mark.parametrize("seed", range(3, 9))
def test_the_loaders_serve_what_a_sequence_should_give(seed, pool):
    report = sequences.try_sequence(seed, pool, POOL_SIZE)
    assert report.steps
    assert report.finding is None, report


def test_a_wrong_model_is_found_and_kept(pool, tmp_path, monkeypatch):
    def edit_that_the_description_misses(session):
        session.apply("edit", "--bypass-op", "LeakyRelu")

    monkeypatch.setattr(sequences, "STEPS", {"wrong": (edit_that_the_description_misses, 1)})
    monkeypatch.setattr("tools.differential.choices.Choices.randint", lambda *_: 1)
    report = sequences.try_sequence(3, pool, POOL_SIZE, tmp_path)
    assert report.finding == "the C++ loader: results differ"
    assert (tmp_path / "3/step1/saved_model.pb").exists()


def test_a_given_model_goes_through_three_commands(pool):
    reports = try_model(exported(0, pool).path)
    assert [report.finding for report in reports] == [None] * 3
    assert all({"a signature in the C++ loader", "a signature in tf.saved_model.load"} < {*x.checks} for x in reports)
