"""Write graphtool/ops/index.txt, which names the module that registers each op.

Usage: python -m tools.index_ops [--print]

It imports every family and every module of ONNX rules, so it needs the onnx extra. Only first imports register
anything, so it must run in a process of its own.
"""

import importlib
import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from graphtool.ops import registry

ROOT = Path(__file__).resolve().parent.parent
HEADING = "# A module, then the ops that it registers. Written by `python -m tools.index_ops`.\n"

Registration = tuple[str, str, str]  # The module, the op, and the field of its record.


def modules_in(package: str) -> Iterator[str]:
    for path in sorted(ROOT.joinpath(*package.split(".")).rglob("[!_]*.py")):
        yield ".".join(path.relative_to(ROOT).with_suffix("").parts)


def _module_being_imported() -> str:
    """The function cannot tell: ops of many modules share one rule, and helpers register on a module's behalf."""
    frame = inspect.currentframe()
    while frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame.f_globals["__name__"]


def registrations() -> list[Registration]:
    found: list[Registration] = []
    registrar = registry._registrar

    def recording(field: str, ops: tuple[str, ...]) -> Callable[..., Any]:
        found.extend((_module_being_imported(), op, field) for op in ops)
        return registrar(field, ops)

    with mock.patch.object(registry, "_registrar", recording):
        for package in (registry.FAMILIES, registry.ONNX_RULES):
            for module in modules_in(package):
                importlib.import_module(module)
    return found


def index_text(found: list[Registration]) -> str:
    """Return the index. Exits for a registration that the registry would miss, or that replaces another."""
    ops_of: dict[str, set[str]] = defaultdict(set)
    owners: dict[tuple[str, str], str] = {}
    filled: set[tuple[str, str]] = set()
    for module, op, field in found:
        package = registry.ONNX_RULES if field == "onnx_rule" else registry.FAMILIES
        if not module.startswith(f"{package}."):
            sys.exit(f"the {field} of {op} is in {module}, but belongs in a module of {package}")
        if (owner := owners.setdefault((op, package), module)) != module:
            sys.exit(f"{op} is registered in both {owner} and {module}")
        if (op, field) in filled:
            sys.exit(f"{module} registers the {field} of {op} twice")
        filled.add((op, field))
        ops_of[module].add(op)
    # The blank lines keep changes to neighbouring modules apart in a merge.
    return HEADING + "".join(f"\n{module} {' '.join(sorted(ops))}\n" for module, ops in sorted(ops_of.items()))


if __name__ == "__main__":
    text = index_text(registrations())
    if "--print" in sys.argv:
        sys.stdout.write(text)
    else:
        registry.INDEX.write_text(text, encoding="utf-8", newline="\n")
