"""Write docs/ops.md from the kernel registry.

Usage: python -m tools.list_ops
"""

import textwrap
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

from graphtool.ops.registry import ops_with_onnx_rule
from graphtool.runtime.support import running_ops

PAGE = Path(__file__).resolve().parent.parent / "docs" / "ops.md"
INTRODUCTION = """\
# Supported ops

`graphtool run` runs these {running:,} ops, of the {known:,} that graphtool has signatures for, and any library function
that is used as an op. The other commands need no kernel. `graphtool ops NAME` shows an op's signature and whether it
runs; [Running graphs](running.md#ops-without-a-kernel) says what to do about one that does not.

This page is written from the registry by `python -m tools.list_ops`.
"""
EXPORTED = """\
## Ops that export

These {count} ops have a rule for [exporting to ONNX](onnx.md), which may still refuse some dtypes, attrs or sizes.
Placeholders, variables, calls and v1 control flow need none.
"""


def _listed(names: Iterable[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in names), 120) + "\n"


def page_text() -> str:
    ops = running_ops()
    running = sorted((op for op, runs in ops.items() if runs), key=lambda op: op.lstrip("_").lower())
    sections = [INTRODUCTION.format(running=len(running), known=len(ops))]
    for letter, names in groupby(running, key=lambda op: op.lstrip("_")[0].upper()):
        sections.append(f"## {letter}\n\n{_listed(names)}")
    exported = sorted(ops_with_onnx_rule(), key=lambda op: op.lstrip("_").lower())
    return "\n".join([*sections, EXPORTED.format(count=len(exported)), _listed(exported)])


if __name__ == "__main__":
    PAGE.write_text(page_text(), encoding="utf-8")
