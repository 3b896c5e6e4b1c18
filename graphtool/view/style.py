"""The colours of every format."""

from typing import NamedTuple

from graphtool.view.sheet import Box, Sheet


class Look(NamedTuple):
    fill: str
    border: str
    width: float = 1
    is_dashed: bool = False


KINDS = {
    "op": Look("#ffffff", "#94a3b8"),
    "endpoint": Look("#ccfbf1", "#0d9488"),
    "layer": Look("#dbeafe", "#3b82f6"),
    "stored": Look("#f5f5f4", "#a8a29e"),
    "flow": Look("#f3e8ff", "#a855f7"),
    "folded": Look("#e2e8f0", "#64748b"),
    "outside": Look("#ffffff", "#94a3b8", is_dashed=True),
    "missing": Look("#ffffff", "#dc2626", is_dashed=True),
}
MARKS = {
    "added": Look("#dcfce7", "#16a34a", 1.4),
    "removed": Look("#ffe4e6", "#e11d48", 1.4, is_dashed=True),
    "rewired": Look("#fef3c7", "#d97706", 1.4),
    "changed": Look("#e0e7ff", "#4f46e5", 1.4),
    "error": Look("#fee2e2", "#dc2626", 3),
    "warning": Look("#ffedd5", "#ea580c", 2.2),
}
TEXT = {
    "title": "#0f172a",
    "plain": "#334155",
    "faint": "#5b6b82",
    "note": "#5b6b82",
    "call": "#7e22ce",
    "end": "#0f766e",
    "cost": "#1d4ed8",
    **{mark: look.border for mark, look in MARKS.items()},
}
FRAME_FILLS = ("#f8fafc", "#f1f5f9")  # By turns, as frames nest.
FRAME_BORDER = "#cbd5e1"
ARROW = "#64748b"


def look_of(box: Box, sheet: Sheet) -> Look:
    """In a comparison the fill tells the change alone. A fault always has the border."""
    look = KINDS[box.kind]
    if box.has_end:
        look = KINDS["endpoint"]._replace(width=1.8)
    if box.change:
        look = MARKS[box.change]
    elif sheet.is_comparison and box.kind not in ("folded", "outside", "missing"):
        look = KINDS["op"]
    if box.severity:
        look = MARKS[box.severity]._replace(fill=look.fill) if sheet.is_comparison else MARKS[box.severity]
    if box.is_focus:
        look = look._replace(width=3, border=look.border if box.severity or box.change else TEXT["title"])
    return look


def legend(sheet: Sheet) -> dict[str, Look]:
    """Return the marks that a sheet uses."""
    used = {mark for box in sheet.boxes for mark in (box.change, box.severity)}
    return {mark: look for mark, look in MARKS.items() if mark in used}
