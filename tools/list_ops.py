"""Write docs/ops.md from the kernel registry.

Usage: python -m tools.list_ops
"""

import textwrap
from itertools import groupby
from pathlib import Path

from graphtool.runtime.support import running_ops

PAGE = Path(__file__).resolve().parent.parent / "docs" / "ops.md"
INTRODUCTION = """\
# Supported ops

`graphtool run` runs these {running:,} ops, of the {known:,} that graphtool has signatures for, and any library function
that is used as an op. The other commands need no kernel. `graphtool ops NAME` shows an op's signature and whether it
runs; [Running graphs](running.md#ops-without-a-kernel) says what to do about one that does not.

This page is written from the registry by `python -m tools.list_ops`.
"""


def page_text() -> str:
    ops = running_ops()
    running = sorted((op for op, runs in ops.items() if runs), key=lambda op: op.lstrip("_").lower())
    sections = [INTRODUCTION.format(running=len(running), known=len(ops))]
    for letter, names in groupby(running, key=lambda op: op.lstrip("_")[0].upper()):
        sections.append(f"## {letter}\n\n{textwrap.fill(', '.join(f'`{name}`' for name in names), 120)}\n")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page_text(), encoding="utf-8")
