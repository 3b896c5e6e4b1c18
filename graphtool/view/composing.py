"""From a group of a scene to a sheet."""

from collections import Counter

from graphtool.diagnostics import plural
from graphtool.graph.names import CONTROL
from graphtool.view.boxes import group_box, node_box, shortened
from graphtool.view.folding import Folding, open_groups
from graphtool.view.grouping import Group, items_of, scopes_of
from graphtool.view.scene import Item, Link, Scene
from graphtool.view.sheet import Arrow, Box, Frame, Line, Sheet
from graphtool.view.thinning import Bundle, thinned

_MOST_OUTSIDERS = 5  # On each side.


def compose(scene: Scene, root: Group, folding: Folding, *, outsiders: bool = True) -> Sheet:
    """Edges that leave `root` end at boxes for the `outsiders`, or else are only counted."""
    sheet = Sheet(is_comparison=scene.earlier is not None)
    _place(scene, sheet, sheet.content, root, root.prefix, open_groups(root, folding))
    box_of = {item: box for box in sheet.boxes for item in items_of(box.subject)}
    bundles: dict[Bundle, list[Link]] = {}
    entering, leaving = [], []
    for item, box in box_of.items():
        for link in item.inputs:
            tail = box_of.get(link.source)
            if tail is None:
                if link.source.host is link.source:
                    entering.append((link.source, box, link))
            elif tail is not box or box.subject is item:
                bundles.setdefault(Bundle(tail, box, link.change), []).append(link)
        leaving += [(link.target, box, link) for link in item.readers if link.target not in box_of]
    for crossings, noun in ((entering, "input"), (leaving, "reader")):
        if not outsiders:
            for box, count in Counter(box for _, box, _ in crossings).items():
                box.lines.append(Line(f"+ {plural(count, f'more {noun}')}", "note"))
            continue
        outside = _outsider_boxes(sheet, [item for item, _, _ in crossings], root.items[0].name if crossings else "")
        for item, box, link in crossings:
            ends = (outside[item], box) if crossings is entering else (box, outside[item])
            bundles.setdefault(Bundle(*ends, link.change), []).append(link)
    sheet.arrows = [_arrow(scene, bundle, bundles[bundle]) for bundle in thinned(sheet, bundles)]
    if sheet.is_tangled:
        sheet.arrows = [arrow._replace(label="") for arrow in sheet.arrows]
    return sheet


def _place(
    scene: Scene, sheet: Sheet, content: list[Box | Frame], group: Group, prefix: str, opened: set[Group]
) -> None:
    for member in group.members:
        if not isinstance(member, Group) or member not in opened:
            box = group_box(member, prefix) if isinstance(member, Group) else node_box(scene, member, prefix)
            content.append(box)
            sheet.boxes.append(box)
        elif member.kind == "scope" and _is_whole_body(member, group):
            _place(scene, sheet, content, member, member.prefix, opened)
        elif member.kind == "scope":
            frame = Frame(
                member, shortened(member.name.removeprefix(prefix) + f" ({member.part})" * bool(member.part)) or "/"
            )
            content.append(frame)
            sheet.frames.append(frame)
            _place(scene, sheet, frame.content, member, member.prefix, opened)
        else:
            _place(scene, sheet, content, member, prefix, opened)


def _is_whole_body(scope: Group, parent: Group) -> bool:
    """A frame round all that a function computes would only push its arguments and results to one side."""
    others = [member for member in parent.members if member is not scope]
    return bool(others) and all(isinstance(member, Item) and member.is_boundary for member in others)


def _outsider_boxes(sheet: Sheet, items: list[Item], insider: str) -> dict[Item, Box]:
    """Each outsider goes by the widest scope that it does not share with an insider."""
    shared = set(scopes_of(insider))
    by_name: dict[str, list[Item]] = {}
    for item in dict.fromkeys(items):
        name = item.name
        by_name.setdefault(next((scope for scope in scopes_of(name) if scope not in shared), name), []).append(item)
    named = list(by_name.items())
    if len(rest := named[_MOST_OUTSIDERS - 1 :]) > 1:
        named[_MOST_OUTSIDERS - 1 :] = [(f"{len(rest):,} others", [item for _, found in rest for item in found])]
    boxes: dict[Item, Box] = {}
    for name, found in named:
        box = Box(found[0], name, "outside", [Line(shortened(name) or "/", "faint")], shortened(name, 300))
        sheet.content.append(box)
        sheet.boxes.append(box)
        boxes.update(dict.fromkeys(found, box))
    return boxes


def _arrow(scene: Scene, bundle: Bundle, links: list[Link]) -> Arrow:
    tensors = list(dict.fromkeys(link.tensor for link in links if link.tensor.port != CONTROL))
    if len(tensors) == 1:
        is_further_port = tensors[0].port > 0 and bundle.tail.kind not in ("folded", "outside")
        label = f":{tensors[0].port} " * is_further_port + scene.type_of(tensors[0])
    else:
        label = plural(len(tensors), "tensor") if tensors else ""
    return Arrow(bundle.tail, bundle.head, shortened(label).strip(), not tensors, bundle.change, links)
