import pytest
from click.testing import CliRunner
from hypothesis import settings

from graphtool_cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

_COLLECTED = pytest.StashKey[set]()


def pytest_pycollect_makemodule(module_path, parent):
    parent.config.stash.setdefault(_COLLECTED, set()).add(module_path)


@pytest.fixture
def collected_files(pytestconfig):
    """The files that this run took for test modules, whether or not their tests were selected."""
    return pytestconfig.stash[_COLLECTED]


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run the command in an empty folder: `cli("inspect", path, status=0)` returns click's Result."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(
            main, list(map(str, arguments)), input=stdin, env={"COLUMNS": "200"}, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result

    return run
