import subprocess
import sys

import pytest

from graphtool.ops import registry
from tools.index_ops import ROOT, index_text

FAMILY, RULES = f"{registry.FAMILIES}.a", f"{registry.ONNX_RULES}.a"


def printed_by(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture
def imported(monkeypatch):
    """An empty registry, whose index has the op A. Lists the modules that it imports."""
    modules = {registry.FAMILIES: {"A": FAMILY}, registry.ONNX_RULES: {"A": RULES}}
    monkeypatch.setattr(registry, "_records", {})
    monkeypatch.setattr(registry, "_imported", set())
    monkeypatch.setattr(registry, "_modules_in", modules.get)
    names = []

    def import_module(name):
        names.append(name)
        if name == RULES:
            registry.onnx_rule("A")(str)
        else:
            registry.kernel("A")(abs)
            registry.shape_rule("A")(len)

    monkeypatch.setattr(registry, "import_module", import_module)
    return names


def test_the_index_is_current():
    written = printed_by("-m", "tools.index_ops", "--print")
    assert registry.INDEX.read_text(encoding="utf-8") == written, "run python -m tools.index_ops"


def test_only_the_module_of_the_op_is_imported():
    script = """
import sys
from graphtool.ops.registry import find_kernel
assert find_kernel("Softmax") and not find_kernel("NoSuchOp")
print(*sys.modules)
"""
    indexed = {line.split()[0] for line in registry.INDEX.read_text(encoding="utf-8").splitlines() if line}
    assert indexed.intersection(printed_by("-c", script).split()) == {"graphtool.ops.families.nn.softmax"}


def test_onnx_rules_are_imported_only_when_asked_for(imported):
    assert (registry.find_kernel("A"), list(registry.ops_with_onnx_rule()), imported) == (abs, ["A"], [FAMILY])
    assert (registry.find_onnx_rule("A"), registry.find_onnx_rule("B"), imported) == (str, None, [FAMILY, RULES])
    assert registry.find_record("A") == registry.OpRecord("A", abs, len, str)


def test_a_users_functions_replace_ones_that_were_not_imported_yet(imported):
    registry.register_kernel("A", "B")(min)
    assert (registry.find_kernel("A"), registry.find_shape_rule("A"), registry.find_kernel("B")) == (min, len, min)
    registry.register_shape_rule("A")(max)
    assert (registry.find_kernel("A"), registry.find_shape_rule("A"), imported) == (min, max, [FAMILY])


@pytest.mark.parametrize("registered_first", [False, True])
def test_an_interrupted_module_is_loaded_again(imported, monkeypatch, registered_first):
    def interrupted(name):
        if registered_first:
            registry.kernel("A")(abs)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(registry, "import_module", interrupted)
        registry.find_kernel("A")
    assert (registry.find_shape_rule("A"), registry.find_kernel("A"), imported) == (len, abs, [FAMILY])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ((FAMILY, "A", "kernel"), "twice"),
        ((f"{FAMILY}2", "A", "shape_rule"), "in both"),
        ((FAMILY, "A", "onnx_rule"), "belongs in"),
    ],
)
def test_the_index_refuses_a_registration_that_would_be_lost(second, message):
    with pytest.raises(SystemExit, match=message):
        index_text([(FAMILY, "A", "kernel"), second])
