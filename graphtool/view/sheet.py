"""One picture before layout: boxes, frames round some of them, and arrows. All of its text is plain and unescaped."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from graphtool.view.grouping import Group, Member
from graphtool.view.scene import Link


class Line(NamedTuple):
    text: str
    tone: str = "plain"  # A key of `style.TEXT`.


@dataclass(eq=False, slots=True)
class Box:
    """A node, a folded group, or something beyond the sheet's edge."""

    subject: Member
    name: str
    kind: str  # A key of `style.KINDS`.
    lines: list[Line]
    tooltip: str
    change: str = ""
    severity: str = ""
    is_focus: bool = False
    has_end: bool = False  # Whether it is, or holds, an input or an output.


@dataclass(eq=False, slots=True)
class Frame:
    """An open scope."""

    subject: Group
    title: str
    content: list[Box | Frame] = field(default_factory=list)


class Arrow(NamedTuple):
    """All the edges from one box to another that changed in the same way."""

    tail: Box
    head: Box
    label: str
    is_control: bool
    change: str
    links: list[Link]


@dataclass(eq=False, slots=True)
class Sheet:
    content: list[Box | Frame] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_comparison: bool = False
    is_tangled: bool = False  # Graphviz would take too long over curves and labels.

    def ids(self) -> dict[Box | Frame, str]:
        """Return identifiers that owe nothing to the model."""
        ids: dict[Box | Frame, str] = {box: f"n{index}" for index, box in enumerate(self.boxes)}
        return ids | {frame: f"cluster{index}" for index, frame in enumerate(self.frames)}
