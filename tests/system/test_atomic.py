import pytest

from graphtool import FileError
from graphtool.system.atomic import replacing_file, replacing_folder


@pytest.mark.parametrize(
    ("failure", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError(28, "full"), FileError)]
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure, raised):
    target = tmp_path / "graph.pb"
    target.write_text("old")
    with pytest.raises(raised), replacing_file(target) as draft:
        draft.write_text("half")
        raise failure
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_folder_is_replaced_whole(tmp_path):
    for name in ("first", "second"):
        with replacing_folder(tmp_path / "model") as draft:
            (draft / name).touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["model", "second"]


def test_a_file_never_replaces_a_folder(tmp_path):
    with pytest.raises(FileError, match="not a regular file"), replacing_file(tmp_path):
        pass
