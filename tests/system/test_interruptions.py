"""Every kind of write, stopped in every way at its nth file operation, for every n."""

import errno
import itertools
import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import graphtool
from graphtool import FileError, load, load_checkpoint, save, write_checkpoint
from graphtool.checkpoint.export import export_checkpoint
from graphtool.formats.outputs import replacing_output
from graphtool.system.atomic import recover
from tests.stored_models import MODELS, copied, load_model
from tests.system.faults import crash_states, intercepted, plant, tree

pytestmark = pytest.mark.skipif(os.name == "nt", reason="it forks, and syncs folders")


@pytest.fixture(autouse=True)
def without_syncing(monkeypatch):
    """Thousands of real syncs take minutes on a busy disk. `crash_states` still sees each that is asked for."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


def graph_file(folder):
    (folder / "g.pb").write_bytes((MODELS / "ref/model.meta").read_bytes())
    graph = graphtool.Graph()
    graph.add_node("only", "NoOp")
    return folder / "g.pb", lambda: save(graph, folder / "g.pb")


def new_saved_model(folder):
    graph = load_model("lookup")
    return folder / "runs/1/saved_model.pb", lambda: save(graph, folder / "runs/1")


def replaced_saved_model(folder):
    model, graph = copied("flow", folder), load_model("lookup")
    for name in ("fingerprint.pb", "keras_metadata.pb", "NOTES.txt", "variables/backup.npz"):
        (model / name).write_text(name)
    return model / "saved_model.pb", lambda: save(graph, model)


def graph_of_saved_model(folder):
    model = copied("lookup", folder)
    (model / "fingerprint.pb").write_text("hashes")
    graph = load(model)
    graph.add_node("added", "NoOp")
    graph.origin = graph.origin._replace(stamps={})  # The test lays its files down anew before each write.
    return model / "saved_model.pb", lambda: save(graph, model)


def meta_with_checkpoint(folder):
    graph = load_model("ref")
    return folder / "m.meta", lambda: save(graph, folder / "m.meta")


def sharded_checkpoint(folder):
    prefix = copied("sharded", folder) / "model"
    return prefix.with_suffix(".index"), lambda: write_checkpoint(prefix, {"v": np.arange(3000)})


def results(folder):
    (folder / "w.npz").write_text("older")
    weights = load_checkpoint(MODELS / "ref")
    return folder / "w.npz", lambda: export_checkpoint(weights, folder / "w.npz")


def report(folder):
    def write():
        with replacing_output(folder / "r.xml", "a report") as draft:
            draft.write_text("new" * 1000)

    (folder / "r.xml").write_text("old")
    return folder / "r.xml", write


KINDS = [graph_file, new_saved_model, replaced_saved_model, graph_of_saved_model, meta_with_checkpoint]
KINDS += [sharded_checkpoint, results, report]


class Write:
    """`output` is the file by which readers find the rest. `old` and `new` are the two whole states of the folder."""

    def __init__(self, kind, folder):
        folder.mkdir()
        self.folder = folder
        self.output, self.run = kind(folder)
        self.old = tree(folder)
        self.run()
        self.new = tree(folder)
        assert self.new != self.old and not any(".graphtool" in name for name in self.new)
        self.reset()
        self.count = 0
        self.disturbed(lambda number: setattr(self, "count", number + 1))
        assert self.count > 10

    def reset(self):
        plant(self.folder, self.old)

    def disturbed(self, before=lambda number: None, after=lambda number: None):
        numbers = itertools.count()

        def step(_name, _arguments, perform):
            before(number := next(numbers))
            try:
                return perform()
            finally:
                after(number)

        with intercepted(step):
            self.run()

    def read(self):
        """Do what the next command does. Empty folders that a killed write made may stay."""
        if self.output.suffix in (".npz", ".xml"):
            recover(self.output)
        else:
            with suppress(FileError):
                (load_checkpoint if self.output.suffix == ".index" else load)(self.output)
        state = tree(self.folder)
        return self.old if not self.old and set(state) <= {"runs", "runs/1"} else state


@pytest.fixture(params=KINDS)
def write(request, tmp_path):
    return Write(request.param, tmp_path.resolve() / "out")


def files_outside_workspace(state):
    return {name: data for name, data in state.items() if data is not None and ".graphtool" not in name}


@pytest.mark.parametrize("lasting", [False, True], ids=["once", "from then on"])
def test_an_operation_fails(write, lasting):
    refusals = 0
    for nth in range(write.count):

        def fail(number, nth=nth):
            if number == nth or (lasting and number > nth):
                raise OSError(errno.EIO, "Input/output error")

        write.reset()
        try:
            write.disturbed(before=fail)
        except FileError:
            refusals += 1
            assert (write.read() if lasting else tree(write.folder)) == write.old, nth
        else:  # What failed was the cleaning up, or something that a write can do without.
            assert write.read() == write.new, nth
    assert refusals > 5


def in_child(work):
    """Return the exit code of a fork that does the work: 1 for a FileError, or minus the signal that ended it."""
    if (child := os.fork()) == 0:
        status = 2
        try:
            work()
            status = 0
        except FileError:
            status = 1
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def test_the_disk_is_full(write):
    import resource

    largest = max(len(data) for name, data in write.new.items() if data and data != write.old.get(name))
    for size in (0, 100, largest // 2, largest - 1):
        write.reset()
        limit = (min(size, largest - 1),) * 2
        assert in_child(lambda limit=limit: (resource.setrlimit(resource.RLIMIT_FSIZE, limit), write.run())) == 1
        assert tree(write.folder) == write.old


@pytest.mark.parametrize("repeated", [False, True], ids=["once", "again and again"])
def test_ctrl_c_is_pressed(write, repeated):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for nth in range(write.count):

            def press(number, nth=nth):
                if number == nth or (repeated and number > nth):
                    signal.raise_signal(signal.SIGINT)

            write.reset()
            with pytest.raises(KeyboardInterrupt):
                write.disturbed(after=press)
            assert tree(write.folder) in (write.old, write.new), nth
            assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)


def test_the_process_is_told_to_terminate(write):
    for nth in range(write.count):

        def terminate(number, nth=nth):
            if number == nth:
                signal.raise_signal(signal.SIGTERM)

        write.reset()
        assert in_child(lambda terminate=terminate: write.disturbed(after=terminate)) == -signal.SIGTERM
        assert tree(write.folder) in (write.old, write.new), nth


def test_the_power_is_cut(write):
    write.reset()
    states = crash_states(write.folder, write.run)
    assert len(states) > 5
    old, new = map(files_outside_workspace, (write.old, write.new))
    for state in states:
        visible = files_outside_workspace(state)
        if write.output.relative_to(write.folder).as_posix() in state:  # No other reader may find a mixture.
            assert visible.items() <= old.items() or visible == new
        assert visible == new or set(old.values()) <= set(state.values())
        plant(write.folder, state)
        assert write.read() in (write.old, write.new)
        plant(write.folder, state)
        write.run()
        assert tree(write.folder) == write.new


@pytest.fixture
def half_written(tmp_path):
    """A SavedModel whose write was cut off just before its last rename."""
    write = Write(replaced_saved_model, tmp_path.resolve() / "out")
    write.reset()
    states = crash_states(write.folder, write.run)
    index = "flow/variables/variables.index"
    write.state = next(state for state in states if state.get(index) == write.new[index])
    plant(write.folder, write.state)
    write.workspace = write.output.with_name(".graphtool-saved_model")
    return write


def test_the_power_is_cut_again_during_the_recovery(half_written):
    states = crash_states(half_written.folder, half_written.read)
    assert len(states) > 10
    for state in states:
        plant(half_written.folder, state)
        assert half_written.read() == half_written.old


@pytest.mark.parametrize("command", ["inspect", "validate", "checkpoint list"])
@pytest.mark.parametrize("name", ["out/flow", "out/flow/saved_model.pb"])
def test_the_next_command_recovers(cli, half_written, command, name):
    cli(*command.split(), name)
    assert tree(half_written.folder) == half_written.old


def test_a_search_of_the_parent_finds_the_model_and_recovers_it(cli, half_written):
    assert not (half_written.folder / "flow/saved_model.pb").exists()
    assert "flow" in cli("validate", "out").stdout
    assert tree(half_written.folder) == half_written.old


def test_a_reader_that_may_not_write_says_how_to_recover(half_written):
    def read_only(name, arguments, perform):
        if name == "open" and Path(arguments[0]).name != "lock":
            return perform()
        raise OSError(errno.EROFS, "Read-only file system")

    with intercepted(read_only), pytest.raises(FileError, match=r"(?s)cut off.*Read-only.*saved_model/old' back"):
        load(half_written.output.parent)
    assert tree(half_written.folder) == half_written.state


def test_a_model_that_was_put_there_since_is_not_undone(half_written):
    shutil.copytree(MODELS / "lookup", half_written.output.parent, dirs_exist_ok=True)
    before = files_outside_workspace(tree(half_written.folder))
    assert files_outside_workspace(half_written.read()) == before
    half_written.run()
    assert tree(half_written.folder) == half_written.new


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (('"version": 1', '"version": 2'), "version 2"),
        (('"added"', '"other"'), "damaged"),
        (("{", ""), "damaged"),
        (('"added": [', '"added": ["NOTES.txt", '), "no part of"),
        (('"added": [', '"added": ["variables/../../x", '), "no part of"),
    ],
)
def test_a_journal_that_cannot_be_trusted_is_not_followed(half_written, change, problem):
    journal = half_written.workspace / "journal.json"
    journal.write_text(journal.read_text().replace(*change))
    before = files_outside_workspace(tree(half_written.folder))
    for work in (lambda: load(half_written.output), half_written.run):
        with pytest.raises(FileError, match=problem):
            work()
    assert files_outside_workspace(tree(half_written.folder)) == before
    assert (half_written.workspace / "old/saved_model.pb").exists()
