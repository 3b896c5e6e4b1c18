"""The sheets of a page. A browser has no Graphviz, so each is laid out beforehand, the most wanted first."""

import heapq
import re
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from graphtool.diagnostics import printable
from graphtool.system.progress import current_listener
from graphtool.view import layout, style
from graphtool.view.captions import caption
from graphtool.view.composing import compose
from graphtool.view.dot import to_dot
from graphtool.view.folding import Folding
from graphtool.view.grouping import Group, is_bookkeeping, items_of
from graphtool.view.page.scenes import page_roots
from graphtool.view.scene import Item, Scene
from graphtool.view.sheet import Arrow, Line, Sheet

MOST_LAID_OUT = 12_000  # Boxes and arrows, over all layouts.
_MOST_EDGES_OF_AN_ARROW = 50

_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)
_UNUSED_MARKUP = re.compile(r"<!--.*?-->|<title>.*?</title>|<a xlink[^>]*>|</a>|\n", re.DOTALL)


class _Wanted(NamedTuple):
    is_inner: bool  # Not the top of a signature or of the stored graph, which are always laid out.
    is_routine: bool
    is_idle: bool
    is_bookkeeping: bool
    depth: int
    serial: int
    scene: Scene
    group: Group
    parent: int | None


class PageSheets:
    """`home` tells the sheet and box of each node: its own box, or else the innermost folded one that was drawn."""

    def __init__(self, scene: Scene, root: Group, first: Sheet, *, horizontal: bool) -> None:
        self.roots = page_roots(scene, root)
        self.nodes = [
            (owner, each) for owner, top in self.roots.items() for item in top.items for each in (item, *item.operands)
        ]
        self.index = {item: index for index, (_, item) in enumerate(self.nodes)}
        self.served = _served(self.roots)
        self.home: dict[Item, tuple[int, int]] = {}
        self._horizontal = horizontal
        self._sheets: list[tuple[Sheet, _Wanted, int]] = []
        self.sheet_of: dict[Group, int] = {}
        self._layouts: dict[str, int] = {}
        self._drawings: list[str] = []
        self._laid_out = 0
        self._draw_all(first)

    def _draw_all(self, first: Sheet) -> None:
        serial = count()
        queue = [
            _Wanted(
                index > 0 and scene.function is not None,
                index > 0 and not root.hides_something,
                scene not in self.served,
                False,
                min(index, 1),
                next(serial),
                scene,
                root,
                None,
            )
            for index, (scene, root) in enumerate(self.roots.items())
        ]
        heapq.heapify(queue)
        report = current_listener()
        while queue:
            wanted = heapq.heappop(queue)
            if report is not None:
                report("laying out scopes", len(self._sheets), len(self._sheets) + len(queue))
            sheet = compose(wanted.scene, wanted.group, Folding()) if self._sheets else first
            if self._sheets and wanted.parent is None and wanted.scene.model:
                sheet.notes = caption(wanted.scene, wanted.group, sheet)
            if (drawing := self._drawing_of(sheet, may_skip=wanted.is_inner)) is None:
                continue
            number = self.sheet_of[wanted.group] = len(self._sheets)
            self._sheets.append((sheet, wanted, drawing))
            for position, box in enumerate(sheet.boxes):
                if box.kind != "outside":
                    self.home.update(dict.fromkeys(items_of(box.subject), (number, position)))
                if isinstance(group := box.subject, Group):
                    is_dull = wanted.is_bookkeeping or is_bookkeeping(group.name)
                    rank = True, not group.hides_something, wanted.is_idle, is_dull
                    heapq.heappush(queue, _Wanted(*rank, wanted.depth + 1, next(serial), wanted.scene, group, number))

    def _drawing_of(self, sheet: Sheet, *, may_skip: bool) -> int | None:
        dot = to_dot(_without_numbers(sheet), horizontal=self._horizontal, bare=True)
        if dot not in self._layouts:
            if may_skip and self._laid_out >= MOST_LAID_OUT:
                return None
            self._laid_out += len(sheet.boxes) + len(sheet.arrows)
            self._layouts[dot] = len(self._drawings)
            self._drawings.append(_UNUSED_MARKUP.sub("", layout.to_svg(dot)))
        return self._layouts[dot]

    def describe(self) -> dict[str, Any]:
        marks = {mark: [look.fill, look.border] for mark, look in style.MARKS.items()}
        bodies = {scene: index for index, scene in enumerate(self.roots)}
        sheets = [self._describe_sheet(*entry) | {"body": bodies[entry[1].scene]} for entry in self._sheets]
        return {"drawings": self._drawings, "sheets": sheets, "marks": marks}

    def _describe_sheet(self, sheet: Sheet, wanted: _Wanted, drawing: int) -> dict[str, Any]:
        position = {box: index for index, box in enumerate(sheet.boxes)}
        boxes = [
            {"lines": [line.text for line in box.lines]}
            | (
                {"group": printable(box.subject.name), "opens": self.sheet_of.get(box.subject)}
                | {"first": self.index[box.subject.items[0]]}
                if isinstance(box.subject, Group)
                else {"node": self.index.get(box.subject), "isOutside": box.kind == "outside"}
            )
            for box in sheet.boxes
        ]
        return {
            "name": printable(wanted.group.name),
            "parent": wanted.parent,
            "drawing": drawing,
            "boxes": boxes,
            "frames": [frame.title for frame in sheet.frames],
            "arrows": [
                [position[arrow.tail], position[arrow.head], arrow.label, *self._edges(arrow)] for arrow in sheet.arrows
            ],
            "notes": sheet.notes,
            "legend": list(style.legend(sheet)),
        }

    def _edges(self, arrow: Arrow) -> tuple[int, list[tuple[int | str, int, int | str]]]:
        """Return how many edges an arrow stands for, and the source, port and target of the first few."""

        def end(item: Item) -> int | str:
            return self.index[item] if item in self.index else printable(item.name)

        first = arrow.links[:_MOST_EDGES_OF_AN_ARROW]
        return len(arrow.links), [(end(link.source), link.tensor.port, end(link.target)) for link in first]


def _served(roots: dict[Scene, Group]) -> set[Scene]:
    """Return the models, and the functions that they run without having them opened."""
    first = next(iter(roots))
    flattened = {scene.model.signature for scene in roots if scene.model and scene.is_flattened}
    models = [s for s in roots if s.is_flattened or (s.model.signature not in flattened if s.model else s is first)]
    library = first.marks.graph.library
    used = {name for scene in models if library for name in library.used_by(i.node for i in roots[scene].items)}
    return {*models, *(scene for scene in roots if scene.function in used)}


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
