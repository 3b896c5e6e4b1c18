"""Leaving out the arrows that would bury a picture, or keep Graphviz busy for minutes. Each box owns up to its loss."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from graphtool.diagnostics import plural
from graphtool.view.grouping import is_bookkeeping
from graphtool.view.sheet import Box, Line, Sheet

_SMALL_SHEET = 30  # So few arrows are all drawn.
_MOST_BOOKKEEPING_ARROWS = 3
_MOST_ARROWS_OF_A_HUB = 16
_MOST_ARROWS = 1500
# Graphviz routes an arrow through a hidden node in each row that it passes, and its time goes by their number.
_MOST_ROWS_PASSED = 1500
# Past either of these a sheet is tangled.
_MOST_ROWS_PASSED_BY_CURVES = 700
_MOST_SURPLUS_ARROWS = 200


class Bundle(NamedTuple):
    tail: Box
    head: Box
    change: str


def thinned(sheet: Sheet, bundles: Iterable[Bundle]) -> list[Bundle]:
    """Return the arrows to draw, and note the others on their boxes and on the sheet."""
    everything = list(bundles)
    if len(everything) <= _SMALL_SHEET:
        return everything
    hubs = _hubs(everything)
    kept = _shortest([bundle for bundle in everything if hubs.isdisjoint(bundle[:2]) or _is_news(bundle)], sheet)
    drawn = set(kept)
    left_out = [bundle for bundle in everything if bundle not in drawn]
    for box, count in Counter(bundle.tail if bundle.tail in hubs else bundle.head for bundle in left_out).items():
        box.lines.append(Line(f"{plural(count, 'arrow')} not drawn", "note"))
    if left_out:
        sheet.notes.append(f"{plural(len(left_out), 'arrow')} left out for legibility")
    if sheet.is_tangled:
        sheet.notes.append("too tangled for curves and types on the arrows")
    return kept


def _is_news(bundle: Bundle) -> bool:
    """An edge that came or went between boxes that stayed is the very thing a comparison is to show."""
    return bool(bundle.change) and bundle.change not in (bundle.tail.change, bundle.head.change)


def _hubs(bundles: list[Bundle]) -> set[Box]:
    """Return the boxes that touch much of the sheet: savers, optimizers, a training flag."""
    neighbours: dict[Box, set[Box]] = {}
    for tail, head, _ in bundles:
        neighbours.setdefault(tail, set()).add(head)
        neighbours.setdefault(head, set()).add(tail)
    hubs = {
        box for box, others in neighbours.items() if len(others) > _MOST_BOOKKEEPING_ARROWS and is_bookkeeping(box.name)
    }
    crowded = {box for box, others in neighbours.items() if len(others - hubs) > _MOST_ARROWS_OF_A_HUB}
    # A Split or a Concat is all that ties its neighbours to the rest, and so must keep its arrows.
    is_tied = {box: len(others - hubs - crowded) > 1 for box, others in neighbours.items()}
    hubs |= {box for box in crowded if 2 * sum(map(is_tied.__getitem__, neighbours[box])) > len(neighbours[box])}
    return {box for box in hubs if not box.is_focus}


def _shortest(bundles: list[Bundle], sheet: Sheet) -> list[Bundle]:
    rows = _rows(bundles, sheet.boxes)

    def rows_passed(bundle: Bundle) -> int:
        return max(abs(rows[bundle.head] - rows[bundle.tail]) - 1, 0)

    kept, passed = set(), 0
    for bundle in sorted(bundles, key=lambda bundle: (not _is_news(bundle), rows_passed(bundle)))[:_MOST_ARROWS]:
        if passed + rows_passed(bundle) <= _MOST_ROWS_PASSED:
            passed += rows_passed(bundle)
            kept.add(bundle)
    sheet.is_tangled = passed > _MOST_ROWS_PASSED_BY_CURVES or len(kept) - len(sheet.boxes) > _MOST_SURPLUS_ARROWS
    return [bundle for bundle in bundles if bundle in kept]


def _rows(bundles: list[Bundle], boxes: list[Box]) -> dict[Box, int]:
    """Estimate the row of each box: below all of its sources, and as near to its readers as that allows."""
    heads: dict[Box, list[Box]] = {box: [] for box in boxes}
    for tail, head, _ in bundles:
        heads[tail].append(head)
    finished: dict[Box, int] = {}
    entered: set[Box] = set()
    stack = [(box, False) for box in reversed(boxes)]
    while stack:
        box, is_done = stack.pop()
        if is_done:
            finished[box] = len(finished)
        elif box not in entered:
            entered.add(box)
            stack += [(box, True), *((head, False) for head in heads[box])]
    # A depth-first search finishes a box after its readers, but for those on a cycle with it.
    rows = dict.fromkeys(boxes, 0)
    forward = {box: [head for head in heads[box] if finished[head] < finished[box]] for box in finished}
    for box in reversed(finished):
        for head in forward[box]:
            rows[head] = max(rows[head], rows[box] + 1)
    for box in finished:
        rows[box] = min((rows[head] - 1 for head in forward[box]), default=rows[box])
    return rows
