"""Which function computes each op, and which infers its shapes.

Both are plain functions. They take one positional parameter per declared input (a list for a list input), and as
keyword-only parameters those attrs that they want, as the Python values of `opdefs.values`. A keyword that one of
several ops lacks needs a default. A trailing underscore escapes a reserved word. Three keywords are not attrs: `op` is
the op's name, `context` a kernel's `KernelContext`, and `producer` the graph's version, for a shape rule. They return
one item per declared output (a list for a list output): bare if there is one, in a tuple if there are several.

A kernel takes arrays, never mutates them, and may return a view of one. Its results are cast to the declared dtypes,
and NumPy's floating-point warnings are off. A shape rule takes `Fact`s and returns shapes or Facts. Either raises
`OpError` for inputs that TensorFlow rejects.
"""

import importlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from graphtool.system.forking import ForkSafeLock

Implementation = Callable[..., Any]
F = TypeVar("F", bound=Implementation)

# Modules are imported one by one until an op is found, so most graphs never load the rare families. That is why an
# op's kernel and rule must be in one module.
_SEARCH_ORDER = ("basic", "array", "math", "nn", "reduce", "state")

_kernels: dict[str, Implementation] = {}
_shape_rules: dict[str, Implementation] = {}


def _family_modules() -> Iterator[str]:
    families = {path.name: path for path in Path(__file__).with_name("families").iterdir() if path.is_dir()}
    for name in dict.fromkeys((*_SEARCH_ORDER, *sorted(families))):
        if name in families:
            modules = sorted(path.stem for path in families[name].glob("[!_]*.py"))
            yield from (f"graphtool.ops.families.{name}.{module}" for module in modules)


class _Loader:
    def __init__(self) -> None:
        self._lock = ForkSafeLock()
        self._unloaded: dict[str, None] | None = None
        self._is_settled = False  # An interrupted module may have registered an op's kernel, but not yet its rule.

    def load_until(self, op: str | None) -> None:
        if self._is_settled and (op in _kernels or op in _shape_rules):
            return
        with self._lock:
            if self._unloaded is None:
                self._unloaded = dict.fromkeys(_family_modules())
            for module in list(self._unloaded):
                if self._is_settled and (op in _kernels or op in _shape_rules):
                    break
                self._is_settled = False
                importlib.import_module(module)
                self._unloaded.pop(module, None)
                self._is_settled = True


_load_until = _Loader().load_until


def _registrar(table: dict[str, Implementation], ops: tuple[str, ...]) -> Callable[[F], F]:
    def register(function: F) -> F:
        table.update(dict.fromkeys(ops, function))
        return function

    return register


def kernel(*ops: str) -> Callable[[F], F]:
    """Register the decorated function as the built-in kernel of these ops."""
    return _registrar(_kernels, ops)


def shape_rule(*ops: str) -> Callable[[F], F]:
    """Register the decorated function as the built-in shape rule of these ops."""
    return _registrar(_shape_rules, ops)


def register_kernel(*ops: str) -> Callable[[F], F]:
    """Make the decorated function compute these ops, in place of any built-in kernel."""
    _load_until(None)
    return kernel(*ops)


def register_shape_rule(*ops: str) -> Callable[[F], F]:
    """Make the decorated function infer the shapes of these ops, in place of any built-in rule."""
    _load_until(None)
    return shape_rule(*ops)


def find_kernel(op: str) -> Implementation | None:
    _load_until(op)
    return _kernels.get(op)


def find_shape_rule(op: str) -> Implementation | None:
    _load_until(op)
    return _shape_rules.get(op)
