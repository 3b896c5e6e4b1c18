import numpy as np
import pytest

from graphtool import load
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.writer import write_checkpoint
from tests.validate.models import RECORDED, codes, copy_of

DATA = "variables/variables.data-00000-of-00001"


def errors(path, **options):
    return [code for code in codes(load(path), **options) if not code.endswith("?")]


@pytest.mark.parametrize(
    ("lost", "expected"),
    [
        ("variables/variables.index", "missing-variables"),
        (DATA, "damaged-checkpoint"),
        ("assets/words.txt", "missing-asset"),
    ],
)
def test_a_file_left_behind(tmp_path, lost, expected):
    model = copy_of("lookup", tmp_path)
    assert errors(model) == []
    (model / lost).unlink()
    assert errors(model) == [expected]


def test_running_verifies_checksums(tmp_path):
    model = copy_of("flow", tmp_path)
    data = (model / DATA).read_bytes()
    (model / DATA).write_bytes(bytes(8) + data[8:])
    assert errors(model) == []
    assert set(errors(model, run=True)) == {"damaged-checkpoint"}


def test_a_checkpoint_of_another_model(tmp_path):
    folder = copy_of("ref", tmp_path)
    tensors = {key: np.array(value) for key, value in Checkpoint(folder / "model").items()}
    lost, reshaped, *_ = tensors
    del tensors[lost]
    write_checkpoint(folder / "model", tensors | {reshaped: np.zeros(77, "float32")})
    assert sorted(errors(folder / "model.meta")) == ["checkpoint-mismatch", "missing-key"]


def test_a_meta_file_may_come_without_a_checkpoint(tmp_path):
    (copy_of("ref", tmp_path) / "model.meta").rename(tmp_path / "alone.meta")
    assert errors(tmp_path / "alone.meta") == []


def test_an_asset_that_climbs_out_is_an_error_and_a_link_a_warning(tmp_path):
    model = copy_of("lookup", tmp_path)
    graph = load(model)
    graph.meta.asset_file_def[0].filename = "../../outside.txt"
    assert "unsafe-path" in codes(graph)

    (model / "assets/words.txt").rename(tmp_path / "words.txt")
    (model / "assets/words.txt").symlink_to(tmp_path / "words.txt")
    assert "unsafe-path?" in codes(load(model))


def test_a_meta_graph_under_a_saved_models_name(tmp_path):
    (tmp_path / "saved_model.pb").write_bytes((RECORDED / "resource/model.meta").read_bytes())
    assert "not-a-saved-model" in codes(load(tmp_path))
