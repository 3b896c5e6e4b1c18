"""What a picture says about all that it does not show."""

from collections import Counter
from collections.abc import Iterator

from graphtool.diagnostics import Severity, listing, plural
from graphtool.model.signatures import signature_keys
from graphtool.view.boxes import shortened
from graphtool.view.grouping import Group
from graphtool.view.scene import Scene
from graphtool.view.sheet import Sheet


def caption(scene: Scene, root: Group, sheet: Sheet) -> list[str]:
    return [shortened(note, 120) for note in _notes(scene, root, sheet)]


def _notes(scene: Scene, root: Group, sheet: Sheet) -> Iterator[str]:
    if scene.function is not None:
        yield f"function {scene.function}"
    if (key := scene.model and scene.model.signature) and scene.is_flattened:
        others = len(signature_keys(scene.marks.graph)) - 1
        yield f"signature {key}" + f", with {others:,} more besides" * bool(others)
    if root.size < (size := sum(item.is_stored for item in scene.items.values())):
        yield f"{root.size:,} of {plural(size, 'node')}"
    elif not root.items:
        yield "no nodes"
    if aside := scene.model and scene.model.set_aside:
        differing = sum(bool(scene.marks.changes_of(node)) for node in aside)
        yield f"{plural(len(aside), 'node')} set aside" + f", with differences in {differing:,}" * bool(differing)
    if folded := [box.subject.size for box in sheet.boxes if isinstance(box.subject, Group)]:
        yield f"{plural(sum(folded), 'node')} folded into {plural(len(folded), 'group')}"
    yield from sheet.notes
    if scene.function is None and scene.graph.library and not scene.is_flattened:
        yield f"{plural(len(scene.graph.library), 'function')} besides"
    shown = {finding for item in root.items for finding in item.findings}
    elsewhere = [finding for finding in scene.marks.findings if finding not in shown]
    for severity in Severity:
        if codes := Counter(finding.code for finding in elsewhere if finding.severity is severity):
            yield f"{plural(codes.total(), severity)} elsewhere in the model: {listing(codes, 3)}"
    if problem := scene.marks.unread_values:
        yield f"the variables' values were not compared: {problem.code}"
    elif scene.earlier is not None and not root.changes:
        yield "no node here differs"
    if functions := [name for name in scene.marks.changed_functions if name != scene.function]:
        yield f"differences in {plural(len(functions), 'function')}: {listing(functions, 2)}"
