import os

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


def test_a_scratch_folder_that_cannot_be_removed_does_not_fail_the_write(tmp_path, monkeypatch):
    def busy(*args, **kwargs):
        raise PermissionError(13, "another process uses it")

    monkeypatch.setattr(os, "rmdir", busy)
    with replacing_file(tmp_path / "graph.pb") as draft:
        draft.write_text("new")
    assert (tmp_path / "graph.pb").read_text() == "new"


def test_a_name_that_is_too_long_is_a_file_error(tmp_path):
    with pytest.raises(FileError, match="cannot write"), replacing_file(tmp_path / ("m" * 300)) as draft:
        draft.touch()


@pytest.mark.skipif(os.name == "nt", reason="making links needs a privilege there")
def test_a_link_is_followed_unless_it_leads_in_a_circle(tmp_path):
    (tmp_path / "link").symlink_to("real")
    with replacing_file(tmp_path / "link") as draft:
        draft.write_text("new")
    assert (tmp_path / "real").read_text() == "new"
    (tmp_path / "circle").symlink_to("circle")
    with pytest.raises(FileError, match="not a regular file"), replacing_file(tmp_path / "circle"):
        pass
