"""What a picture says about all that it does not show."""

from collections import Counter
from collections.abc import Iterator

from graphtool.diagnostics import Severity, listing, plural
from graphtool.view.boxes import shortened
from graphtool.view.grouping import Group
from graphtool.view.scene import Scene
from graphtool.view.sheet import Sheet


def caption(scene: Scene, root: Group, sheet: Sheet) -> list[str]:
    return [shortened(note, 120) for note in _notes(scene, root, sheet)]


def _notes(scene: Scene, root: Group, sheet: Sheet) -> Iterator[str]:
    if scene.function is not None:
        yield f"function {scene.function}"
    if root.size < len(scene.items):
        yield f"{root.size:,} of {plural(len(scene.items), 'node')}"
    elif not root.size:
        yield "no nodes"
    if folded := [box.subject.size for box in sheet.boxes if isinstance(box.subject, Group)]:
        yield f"{plural(sum(folded), 'node')} folded into {plural(len(folded), 'group')}"
    yield from sheet.notes
    if scene.function is None and scene.graph.library:
        yield f"{plural(len(scene.graph.library), 'function')} besides"
    shown = {finding for item in root.items for finding in item.findings}
    elsewhere = [finding for finding in scene.marks.findings if finding not in shown]
    for severity in Severity:
        if codes := Counter(finding.code for finding in elsewhere if finding.severity is severity):
            yield f"{plural(codes.total(), severity)} elsewhere in the model: {listing(codes, 3)}"
    if scene.earlier is not None and not root.changes:
        yield "no node here differs"
    if functions := [name for name in scene.marks.changed_functions if name != scene.function]:
        yield f"differences in {plural(len(functions), 'function')}: {listing(functions, 2)}"
