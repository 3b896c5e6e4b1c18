"""The command against a cluster that each test starts, and that lacks workers or goes away."""

import subprocess
import sys

import pytest

from graphtool import save
from tests.validate.models import dense

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster():
    scheduler = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 0, "threads_per_worker": 1}
    with distributed.LocalCluster(**options, scheduler_kwargs=scheduler) as cluster:
        yield cluster


@pytest.fixture
def waiting(cluster, tmp_path):
    """`waiting(seconds)` starts the command, and returns its process once that has said that it waits."""
    save(dense(), tmp_path / "a.pb")
    processes = []

    def start(seconds):
        options = ["--scheduler", cluster.scheduler_address, "--wait-for-workers", str(seconds)]
        command = [sys.executable, "-m", "graphtool_cli", "validate", tmp_path / "a.pb", *options]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        assert processes[-1].stderr.readline().startswith("warning[no-workers]")
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


def test_a_worker_that_comes_late_does_the_work(cluster, waiting):
    process = waiting(300)
    cluster.scale(1)
    assert process.communicate(timeout=120)[0].startswith("passed")


def test_the_wait_for_a_worker_ends(waiting):
    process = waiting(0.1)
    assert process.stderr.read().startswith("error[no-workers]")
    assert process.wait() == 2


def test_a_lost_scheduler_is_one_error(cluster, waiting):
    process = waiting(300)
    cluster.close()
    errors = process.stderr.read()
    assert errors.startswith("error[no-scheduler]"), errors
    assert "Traceback" not in errors
    assert process.wait() == 2
