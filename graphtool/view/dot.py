"""A sheet in Graphviz's language.

The model's text only ever appears escaped, in labels and tooltips. It is never an identifier, a tag or the value of an
attribute such as `image` or `fontname`, so it cannot make Graphviz read a file.
"""

import html
from collections.abc import Iterator

from graphtool.view import style
from graphtool.view.sheet import Arrow, Box, Frame, Line, Sheet

_FONT = 'fontname="Arial,Liberation Sans,Helvetica,sans-serif"'
_SPACING = "newrank=true, ranksep=0.22, nodesep=0.3, pad=0.2"
_LIMITS = "nslimit=4, nslimit1=4, mclimit=0.5"  # On Graphviz's rounds of improvement.


def to_dot(sheet: Sheet, *, horizontal: bool = False, bare: bool = False) -> str:
    """A `bare` graph has no tooltips and no caption."""
    ids = sheet.ids()
    fed = {arrow.head for arrow in sheet.arrows if arrow.head.kind != "stored"}
    direction = "LR" if horizontal else "TB"
    splines = "line" if sheet.is_tangled else "spline"
    statements = [
        f'graph [{_FONT}, rankdir={direction}, splines={splines}, {_SPACING}, {_LIMITS}, tooltip=" "]',
        f'node [{_FONT}, fontsize=10, shape=box, margin="0.13,0.06", height=0.3]',
        f'edge [{_FONT}, fontsize=9, arrowsize=0.65, color="{style.ARROW}", fontcolor="{style.TEXT["faint"]}"]',
        *_content(sheet, sheet.content, ids, 0, bare),
        *(f"{ids[a.tail]} -> {ids[a.head]} [id=e{index}{_arrow(a, fed)}]" for index, a in enumerate(sheet.arrows)),
        *(() if bare else _caption(sheet)),
    ]
    return "digraph model {\n" + "".join(f"  {statement}\n" for statement in statements) + "}\n"


def _content(
    sheet: Sheet, content: list[Box | Frame], ids: dict[Box | Frame, str], depth: int, bare: bool
) -> Iterator[str]:
    for part in content:
        if isinstance(part, Box):
            tooltip = "" if bare else f", tooltip={_tooltip(part.tooltip)}"
            yield f"{ids[part]} [id={ids[part]}, {_box(part, sheet)}{tooltip}]"
            continue
        yield f"subgraph {ids[part]} {{"
        yield (
            f"  graph [id={ids[part]}, label=<{_line(Line(part.title, 'title'))}>, labeljust=l, margin=10,"
            f' style="rounded,filled", fillcolor="{style.FRAME_FILLS[depth % 2]}", color="{style.FRAME_BORDER}"]'
        )
        yield from (f"  {statement}" for statement in _content(sheet, part.content, ids, depth + 1, bare))
        yield "}"


def _box(box: Box, sheet: Sheet) -> str:
    look = style.look_of(box, sheet)
    shape = 'shape=box3d, margin="0.16,0.1", style="filled' if box.kind == "folded" else 'style="rounded,filled'
    rows = "".join(f"<TR><TD>{_line(line)}</TD></TR>" for line in box.lines)
    return (
        f'{shape}{",dashed" * look.is_dashed}", fillcolor="{look.fill}", color="{look.border}", penwidth={look.width},'
        f' label=<<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="1">{rows}</TABLE>>'
    )


def _line(line: Line) -> str:
    text = _escaped(line.text)
    if line.tone in ("title", "end", "error", "warning"):
        text = f"<B>{text}</B>"
    elif line.tone == "note":
        text = f"<I>{text}</I>"
    size = {"title": 11, "plain": 10}.get(line.tone, 9)
    return f'<FONT POINT-SIZE="{size}" COLOR="{style.TEXT[line.tone]}">{text}</FONT>'


def _arrow(arrow: Arrow, fed: set[Box]) -> str:
    attributes = f", label=<&#160;&#160;{_escaped(arrow.label)}&#160;>" if arrow.label else ""
    if arrow.tail in fed and not arrow.is_control:
        attributes += ", weight=8"  # Keeps the trunk straight, with weights and inputs at its side.
    if arrow.change:
        attributes += f', color="{style.MARKS[arrow.change].border}", penwidth=1.4'
    if arrow.is_control:
        return f"{attributes}, style=dotted, arrowhead=empty"
    return attributes + ", style=dashed" * (arrow.change == "removed")


def _caption(sheet: Sheet) -> Iterator[str]:
    rows = [_line(Line(note, "faint")) for note in sheet.notes]
    swatches = "".join(
        f'<TD BORDER="1" COLOR="{look.border}" BGCOLOR="{look.fill}">{_line(Line(f" {mark} "))}</TD>'
        for mark, look in style.legend(sheet).items()
    )
    if swatches:
        rows.insert(0, f'<TABLE BORDER="0" CELLSPACING="6" CELLPADDING="3"><TR>{swatches}</TR></TABLE>')
    if rows:  # It comes last, or the frames would inherit it.
        cells = "".join(f"<TR><TD>{row}</TD></TR>" for row in rows)
        yield f'label=<<TABLE BORDER="0" CELLSPACING="0"><TR><TD HEIGHT="8"></TD></TR>{cells}</TABLE>>'


def _escaped(text: str) -> str:
    """Graphviz replaces \\N and the like even in an HTML label."""
    return html.escape(text).replace("\\", "\\\\")


def _tooltip(text: str) -> str:
    """Graphviz decodes a tooltip's entities, and reads its backslashes twice."""
    text = text.replace("&", "&amp;").replace("\\", "\\\\\\\\")
    return '"' + text.replace('"', "&quot;").replace("\n", "\\n") + '"'
