import os

import numpy as np
import pytest

from graphtool import proto
from graphtool.checkpoint.locating import read_state
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.renaming import plan_renaming
from graphtool.checkpoint.writer import write_checkpoint, write_state_file
from graphtool.compare.checkpoints import KeyChange, compare_checkpoints
from graphtool.diagnostics import FileError, GraphError, UsageError
from tests.stored_models import GRID, MODELS, copied


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["types", "sharded", "legacy_types", "legacy_sharded", "lookup"])
def test_a_copy_has_the_same_tensors_and_slices(tmp_path, name):
    source = Checkpoint(MODELS / name)
    copy = Checkpoint(write_checkpoint(tmp_path / "m", source))
    assert compare_checkpoints(source, copy) == []
    assert [len(entry.pieces) for entry in copy.entries.values()] == [len(e.pieces) for e in source.entries.values()]


def test_an_index_of_several_blocks_is_read_back(tmp_path):
    tensors = {f"{number}/{'x' * 300}": number for number in range(2000)}
    assert dict(Checkpoint(write_checkpoint(tmp_path / "m", tensors))) == tensors


def test_writing_over_the_source_leaves_no_old_shard(tmp_path):
    folder = copied("sharded", tmp_path)
    write_checkpoint(folder / "model.index", Checkpoint(folder))
    assert sorted(contents(folder)) == ["model.data-00000-of-00001", "model.index"]
    np.testing.assert_array_equal(Checkpoint(folder)["grid"], GRID)


def test_an_empty_key_is_refused_and_the_old_files_stay(tmp_path):
    folder = copied("sharded", tmp_path)
    before = contents(folder)
    with pytest.raises(GraphError, match="cannot be a checkpoint's key"):
        write_checkpoint(folder / "model", {"": 1})
    assert contents(folder) == before


def test_a_v1_checkpoint_that_is_replaced_goes(tmp_path):
    folder = copied("legacy_sharded", tmp_path)
    write_checkpoint(folder / "model", Checkpoint(folder))
    assert sorted(contents(folder)) == ["model.data-00000-of-00001", "model.index"]


def test_a_state_file_is_no_prefix(tmp_path):
    with pytest.raises(UsageError, match="only points to a checkpoint"):
        write_checkpoint(copied("ref", tmp_path) / "checkpoint", {"v": 1})


@pytest.mark.parametrize(
    ("names", "times", "expected"),
    [
        (["c-1", "c-2"], [1, 2], ["c-1", "c-2", "c-3"]),
        (["c-3", "c-2"], [1, 2], ["c-2", "c-3"]),
        (["c-2"], [2], ["c-2", "c-3"]),
        (["c-1", "c-2"], [], ["c-1", "c-2", "c-3"]),
        (["c-2"], [], ["c-3"]),
    ],
)
def test_the_list_of_a_manager_stays_in_the_state_file(tmp_path, names, times, expected):
    lists = {"all_model_checkpoint_paths": names, "all_model_checkpoint_timestamps": times}
    old = proto.CheckpointState(model_checkpoint_path="c-2", last_preserved_timestamp=0.5, **lists)
    (tmp_path / "checkpoint").write_text(str(old))
    write_state_file(tmp_path / "c-3")
    state = read_state(tmp_path / "checkpoint")
    assert (state.model_checkpoint_path, state.all_model_checkpoint_paths) == ("c-3", expected)
    assert state.all_model_checkpoint_timestamps[:-1] == [t for name, t in zip(names, times) if name != "c-3"]
    assert state.last_preserved_timestamp == 0.5


def test_a_folder_is_no_prefix(tmp_path):
    with pytest.raises(UsageError, match="this is a folder"):
        write_checkpoint(tmp_path, {"v": 1})


def test_comparison_tells_each_kind_of_change(tmp_path):
    same = {"nan": np.float32([np.nan, np.inf]), "text": ["a"]}
    old = {"gone": 1, "type": 1, "shape": [1], "near": [1.0, 2.0], "count": 2**62, "word": "a", **same}
    new = {"new": 1, "type": 1.0, "shape": [1, 1], "near": [1.0, 2.5], "count": 2**62 + 1, "word": "b", **same}
    first, second = (Checkpoint(write_checkpoint(tmp_path / name, v)) for name, v in (("a", old), ("b", new)))
    changes = {change.key: change for change in compare_checkpoints(first, second)}
    kinds = {"gone": "removed", "new": "added", "type": "dtype", "shape": "shape"}
    assert {key: c.kind for key, c in changes.items()} == kinds | dict.fromkeys(("near", "count", "word"), "values")
    assert changes["near"] == KeyChange("near", "values", 1, 0.5)
    assert {change.key for change in compare_checkpoints(first, second, atol=1)} == changes.keys() - {"near"}


@pytest.mark.parametrize(
    ("old", "new", "gap"), [(2**62, 2**62 + 1, 1), (-(2**63), 2**63 - 1, 2.0**64), (np.int8(100), np.int8(-100), 200)]
)
def test_the_gap_between_integers_is_exact(tmp_path, old, new, gap):
    first, second = (Checkpoint(write_checkpoint(tmp_path / name, {"v": v})) for name, v in (("a", old), ("b", new)))
    assert compare_checkpoints(first, second) == [KeyChange("v", "values", 1, gap)]


def test_a_key_must_be_a_string(tmp_path):
    with pytest.raises(GraphError, match="1 cannot be a checkpoint's key"):
        write_checkpoint(tmp_path / "m", {"a": 1, 1: 2})


def test_a_name_that_is_too_long_is_a_file_error(tmp_path):
    with pytest.raises(FileError, match="cannot write"):
        write_checkpoint(tmp_path / ("m" * 300), {"a": 1})


@pytest.mark.skipif(os.name == "nt", reason="files have no such modes there")
def test_a_private_checkpoint_stays_private(tmp_path):
    write_checkpoint(tmp_path / "m", {"a": 1})
    for path in tmp_path.iterdir():
        path.chmod(0o600)
    write_checkpoint(tmp_path / "m", {"a": 2})
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600, 0o600]


def test_a_pattern_with_a_huge_count_is_malformed():
    with pytest.raises(UsageError, match="malformed"):
        plan_renaming(["a"], [("a{99999999999999999999}", "b")])
