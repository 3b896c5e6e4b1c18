import re
from pathlib import Path

import pytest

TESTS = Path(__file__).parent


def test_every_file_with_tests_is_collected(pytestconfig, collected_files):
    asked_for = {(pytestconfig.invocation_params.dir / argument).resolve() for argument in pytestconfig.args}
    if asked_for.isdisjoint({TESTS.resolve(), TESTS.parent.resolve()}):
        pytest.skip("only part of the tests was asked for")
    defines_test = re.compile(r"^(def test_|class Test)", re.MULTILINE)
    with_tests = {path for path in TESTS.rglob("*.py") if defines_test.search(path.read_text(encoding="utf-8"))}
    assert sorted(with_tests - collected_files) == []
