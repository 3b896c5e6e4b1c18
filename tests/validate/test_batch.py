import os

import pytest

from graphtool import proto, save, tensor_limit
from graphtool.opdefs.registry import extra_ops, find_op
from graphtool.validate import batch, find_models
from graphtool.validate.files import Request, validate_file
from tests.builders import add
from tests.validate.models import copy_of, dense

ACME = proto.OpList(op=[{"name": "AcmeBatch"}])


@pytest.fixture
def paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    custom = dense()
    add(custom, "own", "AcmeBatch")
    save(custom, "custom.pb")
    save(dense(weights=[[1.0]]), "broken.pb")
    (tmp_path / "empty.pb").touch()
    return ["empty.pb", "custom.pb", "broken.pb", "absent.pb"]


def check_with_state(paths, **options):
    with extra_ops(ACME), tensor_limit(8):
        return batch.validate_files(paths, consumer_ops="tf1.15", **options)


def test_no_file_stops_another(paths):
    reports = check_with_state(paths)
    assert [(report.was_checked, [finding.code for finding in report.findings]) for report in reports] == [
        (False, ["not-a-graph"]),
        (True, ["consumer-lacks-op", "tensor-too-large"]),
        (True, ["shape-mismatch"]),
        (False, ["missing-file"]),
    ]
    assert find_op("AcmeBatch") is None


def test_processes_get_the_custom_ops_and_limits(paths):
    assert check_with_state(paths, jobs=2) == check_with_state(paths)


def test_a_cluster_gives_the_same_reports(paths):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 1, "threads_per_worker": 2}
    with distributed.LocalCluster(
        **options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False}
    ) as cluster:
        assert check_with_state(paths, scheduler=cluster.scheduler_address) == check_with_state(paths)


def test_a_process_that_dies_costs_only_its_own_file(paths, monkeypatch):
    import multiprocessing

    def dying(path, request):
        return os._exit(1) if path == "custom.pb" else validate_file(path, request)

    forking = multiprocessing.get_context("fork")  # So that the workers have the patch.
    monkeypatch.setattr(multiprocessing, "get_context", lambda _method=None: forking)
    monkeypatch.setattr(batch, "validate_file", dying)
    reports = batch.validate_files(paths, jobs=2)
    assert [report.findings[0].code for report in reports] == [
        "not-a-graph",
        "not-checked",
        "shape-mismatch",
        "missing-file",
    ]


def test_a_bug_in_a_check_becomes_a_finding(paths, monkeypatch):
    monkeypatch.setattr("graphtool.validate.files.validate", lambda *_args, **_options: 1 / 0)
    report = validate_file("broken.pb", Request())
    assert not report.was_checked
    assert "ZeroDivisionError" in report.findings[0].message


def test_a_folder_stands_for_its_models(tmp_path):
    model = copy_of("lookup", tmp_path / "serving")
    (model / "fingerprint.pb").touch()
    for name in ("a.pb", "b.pbtxt", "c.json", ".cache/d.pb", "old/e.pb"):
        save(dense(), tmp_path / name)
    (tmp_path / "wide.pbtxt").write_text((tmp_path / "b.pbtxt").read_text(), encoding="utf-16")
    (tmp_path / "cut.pb").touch()
    (tmp_path / "labels.pbtxt").write_text("item { id: 1 name: 'cat' }")
    (tmp_path / "package.json").write_text('{"engines": {"node": ">=20"}}')
    (tmp_path / "notes.txt").touch()
    (tmp_path / "circle").symlink_to(tmp_path)
    found = find_models([str(tmp_path), str(tmp_path / "a.pb")], exclude=["old/"])
    names = [os.path.relpath(path, tmp_path) for path in found]
    assert names == ["a.pb", "b.pbtxt", "c.json", "cut.pb", "serving/lookup", "wide.pbtxt"]
