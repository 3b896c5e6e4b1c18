"""The sheets of a page. A browser has no Graphviz, so each is laid out beforehand, the most wanted first."""

import heapq
import re
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from graphtool.diagnostics import GraphError, printable
from graphtool.system.progress import current_listener
from graphtool.view import layout, style
from graphtool.view.composing import compose
from graphtool.view.dot import to_dot
from graphtool.view.folding import Folding
from graphtool.view.grouping import Group, is_bookkeeping, items_of, root_group
from graphtool.view.scene import Item, Scene
from graphtool.view.sheet import Line, Sheet

MOST_NODES = 200_000
MOST_LAID_OUT = 12_000  # Boxes and arrows, over all layouts.

_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)
_UNUSED_MARKUP = re.compile(r"<!--.*?-->|<title>.*?</title>|<a xlink[^>]*>|</a>|\n", re.DOTALL)


class _Wanted(NamedTuple):
    is_routine: bool
    is_bookkeeping: bool
    depth: int
    serial: int
    scene: Scene
    group: Group
    parent: int | None


class PageSheets:
    """`home` tells the sheet and box of each node: its own box, or else the innermost folded one that was drawn."""

    def __init__(self, scene: Scene, root: Group, first: Sheet, *, horizontal: bool) -> None:
        self.roots = {scene: root, **_function_roots(scene, root)}
        self.nodes = [each for top in self.roots.values() for item in top.items for each in (item, *item.operands)]
        if len(self.nodes) > MOST_NODES:
            message = f"a page holds at most {MOST_NODES:,} nodes, and this one would have {len(self.nodes):,}"
            raise GraphError("too-large", message, hint="choose a part with `scope=` or `around=`, or write an SVG")
        self.index = {item: index for index, item in enumerate(self.nodes)}
        self.home: dict[Item, tuple[int, int]] = {}
        self._horizontal = horizontal
        self._sheets: list[tuple[Sheet, _Wanted, int]] = []
        self._sheet_of: dict[Group, int] = {}
        self._layouts: dict[str, int] = {}
        self._drawings: list[str] = []
        self._laid_out = 0
        self._draw_all(first)

    def _draw_all(self, first: Sheet) -> None:
        serial = count()
        queue = [
            _Wanted(index > 0 and not root.hides_something, False, min(index, 1), next(serial), scene, root, None)
            for index, (scene, root) in enumerate(self.roots.items())
        ]
        heapq.heapify(queue)
        report = current_listener()
        while queue:
            wanted = heapq.heappop(queue)
            if report is not None:
                report("laying out scopes", len(self._sheets), len(self._sheets) + len(queue))
            sheet = compose(wanted.scene, wanted.group, Folding()) if self._sheets else first
            if (drawing := self._drawing_of(sheet)) is None:
                continue
            number = self._sheet_of[wanted.group] = len(self._sheets)
            self._sheets.append((sheet, wanted, drawing))
            for position, box in enumerate(sheet.boxes):
                if box.kind != "outside":
                    self.home.update(dict.fromkeys(items_of(box.subject), (number, position)))
                if isinstance(group := box.subject, Group):
                    rank = not group.hides_something, wanted.is_bookkeeping or is_bookkeeping(group.name)
                    heapq.heappush(queue, _Wanted(*rank, wanted.depth + 1, next(serial), wanted.scene, group, number))

    def _drawing_of(self, sheet: Sheet) -> int | None:
        dot = to_dot(_without_numbers(sheet), horizontal=self._horizontal, bare=True)
        if dot not in self._layouts:
            if self._laid_out >= MOST_LAID_OUT:
                return None
            self._laid_out += len(sheet.boxes) + len(sheet.arrows)
            self._layouts[dot] = len(self._drawings)
            self._drawings.append(_UNUSED_MARKUP.sub("", layout.to_svg(dot)))
        return self._layouts[dot]

    def describe(self) -> dict[str, Any]:
        bodies = [
            {"name": scene.function and printable(scene.function), "sheet": self._sheet_of.get(root), "size": root.size}
            | {"marks": sorted({*root.severities, *filter(None, [root.change])})}
            for scene, root in self.roots.items()
        ]
        marks = {mark: [look.fill, look.border] for mark, look in style.MARKS.items()}
        sheets = [self._describe_sheet(*entry) for entry in self._sheets]
        return {"drawings": self._drawings, "sheets": sheets, "bodies": bodies, "marks": marks}

    def _describe_sheet(self, sheet: Sheet, wanted: _Wanted, drawing: int) -> dict[str, Any]:
        position = {box: index for index, box in enumerate(sheet.boxes)}
        boxes = [
            {"lines": [line.text for line in box.lines]}
            | (
                {"group": printable(box.subject.name), "opens": self._sheet_of.get(box.subject)}
                if isinstance(box.subject, Group)
                else {"node": self.index.get(box.subject)}
            )
            for box in sheet.boxes
        ]
        return {
            "name": printable(wanted.group.name if wanted.parent is not None else wanted.scene.function or ""),
            "parent": wanted.parent,
            "drawing": drawing,
            "boxes": boxes,
            "frames": [frame.title for frame in sheet.frames],
            "arrows": [[position[arrow.tail], position[arrow.head], arrow.label] for arrow in sheet.arrows],
            "notes": sheet.notes,
            "legend": list(style.legend(sheet)),
        }


def _function_roots(scene: Scene, root: Group) -> dict[Scene, Group]:
    """A page of a whole model has all of its functions, and one of a part those that the part needs."""
    library = scene.graph.library
    is_whole = scene.function is None and root.size == len(scene.items)
    roots = {}
    for name in list(library) if is_whole else library.used_by(item.node for item in root.items):
        if name != scene.function:
            body = Scene(scene.marks, name)
            if scene.tucks_constants:
                body.tuck_constants()
            roots[body] = root_group([item for item in body.items.values() if item.host is item])
    return roots


def _without_numbers(sheet: Sheet) -> Sheet:
    """All digits are equally wide, so the repeated blocks of a network share a layout. The page restores the text."""
    boxes = {
        box: replace(box, lines=[Line(text.translate(_DIGITS_TO_ZERO), tone) for text, tone in box.lines])
        for box in sheet.boxes
    }
    frames = {frame: replace(frame, title=frame.title.translate(_DIGITS_TO_ZERO)) for frame in sheet.frames}
    copies: dict[Any, Any] = {**boxes, **frames}
    for frame in frames.values():
        frame.content = [copies[part] for part in frame.content]
    arrows = [
        arrow._replace(tail=boxes[arrow.tail], head=boxes[arrow.head], label=arrow.label.translate(_DIGITS_TO_ZERO))
        for arrow in sheet.arrows
    ]
    content = [copies[part] for part in sheet.content]
    return replace(sheet, content=content, boxes=list(boxes.values()), frames=list(frames.values()), arrows=arrows)
