"""Writing a model where one lies already, and using one whose files are replaced."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from graphtool import FileError, Session, load, load_checkpoint, save, write_checkpoint
from graphtool.checkpoint.entries import Entry
from graphtool.checkpoint.identity import are_identical
from graphtool.checkpoint.reader import Checkpoint
from graphtool.formats import meta_graph, saved_model
from graphtool.model.writing.packaging import Package
from tests.stored_models import MODELS, assert_answers, copied, load_model
from tests.system.faults import tree

WARM_UP = Path("assets.extra/tf_serving_warmup_requests")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(folder, *names):
    for name in names:
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(f"{folder}/{name}")


def doubled(path):
    source = load_checkpoint(path)
    floats = {key: Entry.of(np.asarray(2 * value)) for key, value in source.items() if value.dtype == np.float32}
    return Checkpoint.of({**source.entries, **floats})


@pytest.fixture
def packaged(monkeypatch):
    """`packaged(**fields)` decides what goes into the files."""

    def choose(**fields):
        monkeypatch.setattr(saved_model, "saved_model_package", lambda graph: Package(**{"graph": graph, **fields}))
        monkeypatch.setattr(meta_graph, "meta_graph_package", saved_model.saved_model_package)

    return choose


def test_only_the_old_models_own_files_go(tmp_path):
    users = ["NOTES.txt", "assets/labels.txt", str(WARM_UP), "variables/backup.npz", "debug/notes.txt"]
    stale = ["keras_metadata.pb", "fingerprint.pb", "saved_model.pbtxt", "variables/variables.data-00001-of-00002"]
    put(copied("flow", tmp_path).name, *users, *stale)
    inodes = {name: Path("flow", name).stat().st_ino for name in [".", *users]}
    save(load_model("lookup"), "flow")
    assert inodes == {name: Path("flow", name).stat().st_ino for name in inodes}
    assert not any(Path("flow", name).exists() for name in stale)
    assert_answers("lookup", graph := load("flow"), Session(graph).run)


@pytest.mark.skipif(os.name == "nt", reason="files have no such modes there")
def test_a_private_model_stays_private(tmp_path):
    for path in [copied("flow", tmp_path), *Path("flow").rglob("*")]:
        path.chmod(0o700 if path.is_dir() else 0o600)
    save(load_model("lookup"), "flow")
    assert {path.stat().st_mode & 0o777 for path in Path("flow").rglob("*") if path.is_file()} == {0o600}
    assert Path("flow").stat().st_mode & 0o777 == 0o700


@pytest.mark.skipif(os.name == "nt", reason="making links needs a privilege there")
def test_variables_that_another_model_shares_by_a_link_are_not_replaced(tmp_path):
    put("two", "saved_model.pb")
    Path("two/variables").symlink_to(copied("flow", tmp_path) / "variables")
    with pytest.raises(FileError, match="'variables' is a link"):
        save(load_model("lookup"), "two")
    assert tree(tmp_path / "flow") == tree(MODELS / "flow")


def test_of_two_writers_one_leaves_a_whole_model(tmp_path):
    names = ["flow", "lookup"]
    for name in names:
        save(load_model(name), name)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: save(load_model(name), "out"), names * 6))
    found = tree(tmp_path / "out")
    assert any(tree(tmp_path / name).items() <= found.items() for name in names)
    assert found.keys() <= tree(tmp_path / "lookup").keys()


def test_an_output_inside_what_is_copied_into_it_is_refused(tmp_path):
    with pytest.raises(FileError, match="which is copied into it"):
        save(load(copied("lookup", tmp_path)), "lookup/assets/new/1")
    assert tree(tmp_path / "lookup") == tree(MODELS / "lookup")
    save(load("lookup"), "lookup/smaller")
    assert tree(tmp_path / "lookup/smaller").keys() == tree(MODELS / "lookup").keys()


@pytest.mark.parametrize("target", ["flow", "flow/saved_model.pb"])
def test_the_package_decides_what_a_model_holds_after_a_write_in_place(tmp_path, packaged, target):
    put(copied("flow", tmp_path).name, WARM_UP, "keras_metadata.pb")
    packaged(graph=load_model("lookup"), tensors=doubled(MODELS / "flow"), outdated=[WARM_UP], warnings=[])
    save(load("flow"), target)
    assert are_identical(load_checkpoint("flow"), doubled(MODELS / "flow"))
    assert load("flow").meta == load_model("lookup").meta
    assert not Path("flow", WARM_UP).exists() and not Path("flow/keras_metadata.pb").exists()


def test_warm_up_requests_of_the_users_own_are_not_outdated(tmp_path, packaged):
    put(copied("flow", tmp_path).name, WARM_UP)
    put(copied("lookup", tmp_path).name, WARM_UP)
    packaged(outdated=[WARM_UP])
    save(load("flow"), "lookup")
    assert Path("lookup", WARM_UP).exists()


def test_a_meta_file_rewrites_its_own_checkpoint_only_for_new_values(tmp_path, packaged):
    index = copied("ref", tmp_path) / "model.index"
    inode, graph = index.stat().st_ino, load("ref/model.meta")
    save(graph, "ref/model.meta")
    assert index.stat().st_ino == inode
    packaged(tensors=doubled(MODELS / "ref"))
    with pytest.raises(FileError, match="another checkpoint"):
        save(graph, "ref/model.meta.pbtxt")
    for _ in range(2):
        save(graph, "ref/model.meta")
    assert are_identical(load_checkpoint("ref"), doubled(MODELS / "ref"))


def test_an_equal_checkpoint_beside_a_meta_output_is_no_obstacle(packaged):
    write_checkpoint("m", load_checkpoint(MODELS / "ref"))  # The same values in other bytes.
    save(load_model("ref"), "m.meta")
    packaged(tensors=doubled("m"))
    for _ in range(2):
        save(load_model("ref"), "twice.meta")
    with pytest.raises(FileError, match="another checkpoint"):
        save(load_model("ref"), "m.meta")


def test_a_graph_is_not_joined_to_the_values_of_the_model_that_replaced_it(tmp_path):
    graph = load(copied("flow", tmp_path))
    save(load_model("lookup"), "flow")
    for target in ("flow", "out", "out.meta"):
        with pytest.raises(FileError, match="replaced since it was loaded"):
            save(graph, target)
    assert os.listdir() == ["flow"]  # noqa: PTH208


@pytest.mark.parametrize("has_run", [False, True])
def test_a_session_keeps_its_values_or_says_that_a_new_export_was_copied_over_them(tmp_path, has_run):
    session = Session(graph := load(copied("flow", tmp_path)))
    if has_run:
        assert_answers("flow", graph, session.run)
    write_checkpoint("new/variables", doubled("flow"))
    shutil.copytree("new", "flow/variables", dirs_exist_ok=True)
    if has_run:
        assert_answers("flow", graph, session.run)
    else:
        with pytest.raises(FileError, match="changed or replaced since"):
            assert_answers("flow", graph, session.run)
