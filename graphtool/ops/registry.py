"""One record per op: its kernel, its shape rule, its ONNX rule and its traits.

`index.txt` names the module that registers each op, so that a job imports only the modules of the ops that it meets.
`python -m tools.index_ops` writes it.

Kernels and shape rules take one positional parameter per declared input (a list for a list input), and as
keyword-only parameters those attrs that they want, as the Python values of `opdefs.values`. A keyword that one of
several ops lacks needs a default. A trailing underscore escapes a reserved word. Three keywords are not attrs: `op` is
the op's name, `context` a kernel's `KernelContext`, and `producer` the graph's version, for a shape rule. They return
one item per declared output (a list for a list output): bare if there is one, in a tuple if there are several.

A kernel takes arrays, never mutates them, and may return a view of one. Its results are cast to the declared dtypes,
and NumPy's floating-point warnings are off. A shape rule takes `Fact`s and returns shapes or Facts. Either raises
`OpError` for inputs that TensorFlow rejects.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from graphtool.ops.traits import TRAITS, Trait
from graphtool.system.forking import ForkSafeLock

Implementation = Callable[..., Any]
F = TypeVar("F", bound=Implementation)

INDEX = Path(__file__).with_name("index.txt")
FAMILIES = "graphtool.ops.families"
ONNX_RULES = "graphtool.export.rules"


@dataclass(slots=True)
class OpRecord:
    """What graphtool has for one op. ONNX rules need an extra, so that field is filled only by `find_onnx_rule`."""

    name: str
    kernel: Implementation | None = None
    shape_rule: Implementation | None = None
    onnx_rule: Implementation | None = None

    @property
    def traits(self) -> list[Trait]:
        """To test for one trait, use its set in `traits`, which imports no kernel."""
        return [trait for trait in TRAITS if self.name in trait.ops]


_records: dict[str, OpRecord] = {}
_imported: set[str] = set()  # Only whole modules: an interrupted one may have registered a kernel, but not its rule.
_importing = ForkSafeLock()


@cache
def _modules_in(package: str) -> dict[str, str]:
    """Return the module of a package that registers each op."""
    rows = [line.split() for line in INDEX.read_text(encoding="utf-8").splitlines() if line.startswith(package)]
    return {op: module for module, *ops in rows for op in ops}


def _load(op: str, package: str) -> OpRecord:
    module = _modules_in(package).get(op)
    if module is not None and module not in _imported:
        with _importing:
            import_module(module)
            _imported.add(module)
    return _records.get(op) or OpRecord(op)


def _registrar(field: str, ops: tuple[str, ...]) -> Callable[[F], F]:
    def register(function: F) -> F:
        for op in ops:
            setattr(_records.setdefault(op, OpRecord(op)), field, function)
        return function

    return register


def kernel(*ops: str) -> Callable[[F], F]:
    """Register the decorated function as the built-in kernel of these ops."""
    return _registrar("kernel", ops)


def shape_rule(*ops: str) -> Callable[[F], F]:
    """Register the decorated function as the built-in shape rule of these ops."""
    return _registrar("shape_rule", ops)


def onnx_rule(*ops: str) -> Callable[[F], F]:
    """Register the decorated function as the translation of these ops to ONNX."""
    return _registrar("onnx_rule", ops)


def register_kernel(*ops: str) -> Callable[[F], F]:
    """Make the decorated function compute these ops, in place of any built-in kernel."""
    for op in ops:
        find_record(op)  # Imported later, the built-in one would replace it.
    return kernel(*ops)


def register_shape_rule(*ops: str) -> Callable[[F], F]:
    """Make the decorated function infer the shapes of these ops, in place of any built-in rule."""
    for op in ops:
        find_record(op)
    return shape_rule(*ops)


def find_record(op: str) -> OpRecord:
    """Return an op's record, with its kernel and shape rule imported. That of an unknown op is empty."""
    return _load(op, FAMILIES)


def find_kernel(op: str) -> Implementation | None:
    return _load(op, FAMILIES).kernel


def find_shape_rule(op: str) -> Implementation | None:
    return _load(op, FAMILIES).shape_rule


def find_onnx_rule(op: str) -> Implementation | None:
    return _load(op, ONNX_RULES).onnx_rule


def ops_with_onnx_rule() -> Collection[str]:
    """Return the ops that have an ONNX rule, without importing any."""
    return _modules_in(ONNX_RULES).keys()
