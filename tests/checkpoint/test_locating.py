import pytest

from graphtool.checkpoint.locating import locate
from graphtool.checkpoint.writer import write_checkpoint
from graphtool.diagnostics import FileError
from tests.stored_models import MODELS, copied


@pytest.mark.parametrize("name", ["", "model", "model.index", "model.meta", "model.data-00000-of-00001", "checkpoint"])
def test_any_name_of_a_checkpoint_finds_it(name):
    assert locate(MODELS / "ref" / name) == (MODELS / "ref/model", ())


@pytest.mark.parametrize("name", ["", "saved_model.pb", "variables", "variables/variables"])
def test_a_saved_model_stands_for_its_variables(name):
    assert locate(MODELS / "flow" / name).prefix == MODELS / "flow/variables/variables"


@pytest.mark.parametrize("name", ["", "model", "model-00001-of-00002", "model-?????-of-00002"])
def test_any_v1_shard_finds_them_all(name):
    assert len(locate(MODELS / "legacy_sharded" / name).legacy) == 2


@pytest.mark.parametrize(
    "named",
    ["/elsewhere/model", r"D:\\runs\\model", "runs/7/model", "x" * 300 + "/model"],
)
def test_a_moved_folder_gives_its_own_checkpoint(tmp_path, named):
    folder = copied("ref", tmp_path)
    write_checkpoint(folder / "other", {"v": 1})
    (folder / "checkpoint").write_text(f'\ufeffmodel_checkpoint_path: "{named}"\r\n', encoding="utf-8")
    assert locate(folder).prefix == folder / "model"


def test_a_checkpoint_elsewhere_that_a_state_file_names_comes_before_its_namesake(tmp_path):
    folder = copied("ref", tmp_path)
    (folder / "checkpoint").write_text(f'model_checkpoint_path: "{(MODELS / "ref/model").as_posix()}"')
    assert locate(folder).prefix == MODELS / "ref/model"


def test_an_ambiguous_or_stale_folder_lists_what_is_there(tmp_path):
    for name in ("m-1", "m-2"):
        write_checkpoint(tmp_path / name, {"v": 1})
    with pytest.raises(FileError, match=r"(?s)several checkpoints.*m-1.*m-2"):
        locate(tmp_path)
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "m-3"')
    with pytest.raises(FileError, match=r"(?s)'m-3', which is not there.*m-2"):
        locate(tmp_path)
    (tmp_path / "checkpoint").write_bytes(b"\xff\0")
    with pytest.raises(FileError, match="cannot be parsed"):
        locate(tmp_path)


def test_a_data_file_without_its_index_says_so(tmp_path):
    folder = copied("ref", tmp_path)
    (folder / "model.index").unlink()
    with pytest.raises(FileError, match=r"'model\.index' is missing"):
        locate(folder / "model.data-00000-of-00001")


def test_the_last_of_two_paths_in_a_state_file_counts(tmp_path):
    for name in "ab":
        write_checkpoint(tmp_path / name, {"v": 1})
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "a"\nmodel_checkpoint_path: "b"\n')
    assert locate(tmp_path).prefix == tmp_path / "b"
