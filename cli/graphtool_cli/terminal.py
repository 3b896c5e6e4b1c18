"""What the user sees. Results go to standard output; messages and progress go to standard error."""

import json
import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import click

from graphtool import on_progress
from graphtool.diagnostics import Diagnostic, Severity, printable
from graphtool_cli.flags import with_flags

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress
    from rich.table import Table

_SECONDS_BEFORE_PROGRESS = 1.0
_WIDEST_COLUMN = 120
_GAP = 3


class _ProgressBar:
    """Appears only once the command has been working for a while, and vanishes when anything is printed."""

    def __init__(self) -> None:
        self.quiet_since = time.monotonic()
        self._display: Progress | None = None

    def __call__(self, activity: str, done: int, total: int | None) -> None:
        if time.monotonic() - self.quiet_since < _SECONDS_BEFORE_PROGRESS:
            return
        if self._display is None:
            from rich.markup import escape
            from rich.progress import Progress

            self._escape = escape
            self._display = Progress(console=_new_console(stderr=True), transient=True, redirect_stdout=False)
            self._task = self._display.add_task("")
            self._display.start()
        self._display.tasks[0].total = total
        self._display.update(self._task, description=self._escape(printable(activity)), completed=done)

    def clear(self) -> None:
        if self._display is not None:
            self._display.stop()
            self._display = None


_bar = _ProgressBar()


@contextmanager
def progress_shown() -> Iterator[None]:
    """Show the library's progress during the block, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    _bar.quiet_since = time.monotonic()
    try:
        with on_progress(_bar):
            yield
    finally:
        _bar.clear()


def _new_console(*, stderr: bool) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def console(*, stderr: bool = False) -> "Console":
    """Return a rich console that takes no string for markup. Text from a file still needs `printable`."""
    _bar.clear()
    return _new_console(stderr=stderr)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, numeric: Sequence[str] = ()) -> "Table":
    """Return a plain table whose cells are safe to print. The `numeric` columns are aligned right."""
    from rich.table import Table
    from rich.text import Text

    result = Table(box=None, pad_edge=False, header_style="bold", show_header=any(headers))
    for header in headers:
        result.add_column(Text(printable(header)), justify="right" if header in numeric else "left", overflow="fold")
    for row in rows:
        result.add_row(*(Text(f"{cell:,}" if type(cell) is int else printable(str(cell))) for cell in row))
    return result


def print_columns(headers: Sequence[str], rows: Iterable[Sequence[str]], *, numeric: Sequence[str] = ()) -> None:
    """Print a table of any length, one unbroken line per row. A rich table takes a second per thousand rows."""
    _print_under_header([line.rstrip() for line in _aligned([headers, *rows], numeric)])


def print_side_by_side(tables: Sequence[Sequence[Sequence[str]]], *, numeric: Sequence[str] = ()) -> None:
    """Print short tables, each with its headers as its first row.

    Only text that must be folded or measured goes through rich, whose import is a seventh of a small command.
    """
    blocks = [_aligned(rows, numeric) for rows in tables]
    lines = [
        (" " * _GAP).join(line.ljust(len(block[0])) for line, block in zip(parts, blocks))
        for parts in zip_longest(*blocks, fillvalue="")
    ]
    if len(lines[0]) <= shutil.get_terminal_size().columns and all(row[0].isascii() for rows in tables for row in rows):
        _print_under_header(lines)
        return
    from rich.table import Table

    grid = Table.grid(padding=(0, _GAP))
    grid.add_row(*(table(headers, rows, numeric=numeric) for headers, *rows in tables))
    console().print(grid)


def _aligned(rows: Sequence[Sequence[str]], numeric: Sequence[str]) -> list[str]:
    lines = [list(map(printable, row)) for row in rows]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*lines)]
    pads = [str.rjust if header in numeric else str.ljust for header in rows[0]]
    return ["  ".join(pad(cell, width) for pad, cell, width in zip(pads, line, widths)) for line in lines]


def _print_under_header(lines: Sequence[str]) -> None:
    _bar.clear()
    click.echo("\n".join([click.style(lines[0], bold=True), *lines[1:]]))


def print_line(text: str) -> None:
    """Print one line of a result."""
    _bar.clear()
    click.echo(printable(text))


def print_note(text: str) -> None:
    """Print one line that is about the work, not its result."""
    _bar.clear()
    click.echo(printable(text), err=True)


def print_json(document: Any) -> None:
    _bar.clear()
    click.echo(json.dumps(document))


def print_diagnostics(diagnostics: Iterable[Diagnostic], *, stderr: bool = True) -> None:
    _bar.clear()
    write = partial(click.echo, err=stderr, color=False if os.environ.get("NO_COLOR") else None)
    for diagnostic in map(with_flags, diagnostics):
        colour = "red" if diagnostic.severity is Severity.ERROR else "yellow"
        label = click.style(f"{diagnostic.severity}[{diagnostic.code}]:", fg=colour, bold=True)
        write(f"{label} {printable(str(diagnostic._replace(hint=None)))}")
        if diagnostic.hint:
            write(f"  {click.style('hint:', fg='cyan')} {printable(diagnostic.hint)}")
