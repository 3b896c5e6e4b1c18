"""The formats of pictures."""

import os
from pathlib import Path

from graphtool.diagnostics import Location, UsageError

FORMATS = ("svg", "png", "html", "dot", "mermaid")
LAID_OUT = ("svg", "png", "html")
_OTHER_SUFFIXES = {"htm": "html", "gv": "dot", "mmd": "mermaid"}


def format_of(path: str | os.PathLike[str], to: str | None = None) -> str:
    """Return the format that `to` or else the suffix names. Raises UsageError if there is none."""
    name = (to or Path(path).suffix[1:]).lower()
    name = _OTHER_SUFFIXES.get(name, name)
    if name in FORMATS:
        return name
    if to:
        raise UsageError("unknown-format", f"{to!r} is no format of pictures", hint=f"choose from {', '.join(FORMATS)}")
    hint = "end it in .svg, .png, .html, .dot or .mmd, or give `to=`"
    raise UsageError("unknown-format", "the name implies no format of pictures", Location(file=os.fspath(path)), hint)


def require_renderer(format: str) -> None:
    """Raise UsageError if pictures of this format need an extra that is not installed."""
    if format in LAID_OUT:
        from graphtool.view.layout import to_svg

        to_svg("digraph { a }")
