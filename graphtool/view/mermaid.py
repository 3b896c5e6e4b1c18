"""A sheet as a Mermaid flowchart."""

import re
from collections.abc import Iterator

from graphtool.view import style
from graphtool.view.sheet import Box, Frame, Sheet

# Anything else could be Markdown, HTML, maths, an icon or a directive, and becomes a character code.
_UNSAFE = re.compile(r"[^A-Za-z0-9 ,./?=_…→-]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|(?<=direction) ")


def to_mermaid(sheet: Sheet, *, horizontal: bool = False) -> str:
    ids = sheet.ids()
    statements = list(_content(sheet.content, ids))
    for arrow in sheet.arrows:
        line = "-.->" if arrow.is_control or arrow.change == "removed" else "-->"
        label = f'|"{_escaped(arrow.label)}"|' if arrow.label else ""
        statements.append(f"{ids[arrow.tail]} {line}{label} {ids[arrow.head]}")
    if sheet.notes:
        statements += [f'notes["{"<br>".join(map(_escaped, sheet.notes))}"]', "style notes fill:none,stroke:none"]
    statements += _styles(sheet, ids)
    return f"flowchart {'LR' if horizontal else 'TB'}\n" + "".join(f"  {statement}\n" for statement in statements)


def _content(content: list[Box | Frame], ids: dict[Box | Frame, str]) -> Iterator[str]:
    for part in content:
        if isinstance(part, Box):
            title, *rest = (_escaped(line.text) for line in part.lines)
            label = "<br>".join([f"<b>{title}</b>", *rest, *[f"<i>{part.change}</i>"] * bool(part.change)])
            yield f'{ids[part]}[["{label}"]]' if part.kind == "folded" else f'{ids[part]}("{label}")'
        else:
            yield f'subgraph {ids[part]} ["{_escaped(part.title)}"]'
            yield from (f"  {statement}" for statement in _content(part.content, ids))
            yield "end"


def _styles(sheet: Sheet, ids: dict[Box | Frame, str]) -> Iterator[str]:
    alike: dict[style.Look, list[str]] = {}
    for box in sheet.boxes:
        alike.setdefault(style.look_of(box, sheet), []).append(ids[box])
    for frame in sheet.frames:
        alike.setdefault(style.Look(style.FRAME_FILLS[0], style.FRAME_BORDER), []).append(ids[frame])
    for index, (look, members) in enumerate(alike.items()):
        border = f"stroke:{look.border},stroke-width:{look.width}px" + ",stroke-dasharray:4" * look.is_dashed
        yield f"classDef look{index} fill:{look.fill},{border},color:{style.TEXT['title']}"
        yield f"class {','.join(members)} look{index}"
    for change in ("added", "removed"):
        if indices := [str(index) for index, arrow in enumerate(sheet.arrows) if arrow.change == change]:
            yield f"linkStyle {','.join(indices)} stroke:{style.MARKS[change].border},stroke-width:2px"


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda match: f"#{ord(match[0])};", text)
