from pathlib import Path

import numpy as np
import pytest

from graphtool.checkpoint.comparison import KeyChange, compare_checkpoints
from graphtool.checkpoint.reader import Checkpoint
from graphtool.checkpoint.writer import write_checkpoint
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


def test_a_failed_write_leaves_the_old_files(tmp_path, monkeypatch):
    folder = copied("sharded", tmp_path)
    before, replace = contents(folder), Path.replace
    with pytest.raises(GraphError, match="cannot be a checkpoint's key"):
        write_checkpoint(folder / "model", {"": 1})

    def failing_last(source, target):
        if source.name == "model.index" and source.parent.name.startswith(".graphtool"):
            raise OSError(28, "No space left on device")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing_last)
    with pytest.raises(FileError, match="No space left"):
        write_checkpoint(folder / "model", {"v": 1})
    assert contents(folder) == before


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
