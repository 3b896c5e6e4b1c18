import errno
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import filelock
import pytest

from graphtool import FileError
from graphtool.system.atomic import recover, replacing_file, replacing_files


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


def test_writers_take_turns_and_leave_no_lock(tmp_path):
    def count(_):
        with replacing_files(tmp_path / "n") as transaction:
            number = int((tmp_path / "n.a").read_text()) + 1
            for name in ("n.b", "n.a"):
                transaction.draft(tmp_path / name).write_text(str(number))
        recover(tmp_path / "n")

    (tmp_path / "n.a").write_text("0")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(40)))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"n.a": "40", "n.b": "40"}


def test_a_reader_leaves_the_draft_of_a_running_write_alone(tmp_path):
    with replacing_file(tmp_path / "g.pb") as draft:
        draft.write_text("new")
        reader = threading.Thread(target=recover, args=[tmp_path / "g.pb"])
        reader.start()
        reader.join()
    assert (tmp_path / "g.pb").read_text() == "new"


def test_a_write_inside_a_write_of_the_same_name_does_not_hang(tmp_path):
    with pytest.raises(FileError, match="under way"), replacing_file(tmp_path / "g"), replacing_file(tmp_path / "g"):
        pass


def test_a_file_system_without_locks_can_be_written(tmp_path, monkeypatch):
    def unsupported(*args, **kwargs):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(filelock, "lock_descriptor", unsupported)
    with replacing_file(tmp_path / "g.pb") as draft:
        draft.write_text("new")
        recover(tmp_path / "g.pb")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


def test_a_programs_own_signal_handler_is_called_and_stays(tmp_path):
    calls = []
    previous = signal.signal(signal.SIGTERM, handler := lambda *_: calls.append(1))
    try:
        with replacing_file(tmp_path / "g.pb") as draft:
            signal.raise_signal(signal.SIGTERM)
            draft.write_text(str(len(calls)))
        assert signal.getsignal(signal.SIGTERM) is handler
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert (calls, (tmp_path / "g.pb").read_text()) == ([1], "1")


@pytest.mark.skipif(os.name == "nt", reason="files have no such modes there")
def test_a_new_file_follows_the_umask_whoever_wrote_the_draft(tmp_path):
    previous = os.umask(0o027)
    try:
        with replacing_file(tmp_path / "w.safetensors") as draft:
            draft.touch(0o600)
    finally:
        os.umask(previous)
    assert (tmp_path / "w.safetensors").stat().st_mode & 0o777 == 0o640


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
