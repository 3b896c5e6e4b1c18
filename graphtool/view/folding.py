"""Which groups to open, so that a picture shows as much as stays readable."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from graphtool.view.grouping import WIDEST, Group, is_bookkeeping
from graphtool.view.scene import Item

FEWEST_BOXES = WIDEST
COMFORTABLE_BOXES = 70
USUAL_MOST_BOXES = 200
MOST_BOXES = 1000

_FEW_NODES = 30  # So few are all shown.
_ENOUGH_BOXES = 16  # A picture that has so many gets no further level of frames.
_LEAST_SHARE = 0.1
_NEARLY_ALL = 0.85


class Folding(NamedTuple):
    """`expanded` holds the nodes of the scopes that the user wants open."""

    max_boxes: int | None = None
    expanded: Collection[Item] = frozenset()


def open_groups(root: Group, folding: Folding) -> set[Group]:
    """Open first what was asked for, then the way to each fault and difference, then the rest from the top down."""
    opening = _Opening(root)
    most = folding.max_boxes or USUAL_MOST_BOXES
    comfortable = folding.max_boxes or COMFORTABLE_BOXES
    opening.descend(lambda group: most * (len(group.items) == len(root.items)))
    if folding.expanded:
        limit = folding.max_boxes or MOST_BOXES
        opening.descend(lambda group: limit * any(item in folding.expanded for item in group.items), evenly=False)
    opening.descend(lambda group: most * any(item.is_focus for item in group.items), evenly=False)
    opening.descend(lambda group: (most if group.has_error else comfortable) * group.hides_something, evenly=False)
    if folding.max_boxes or len(root.items) <= _FEW_NODES:
        opening.descend(
            lambda group: 0 if len(root.items) > comfortable and is_bookkeeping(group.name) else comfortable
        )
    else:

        def limit_for(group: Group) -> int:
            is_detail = group.kind == "scope" and opening.has_enough_frames
            return 0 if is_detail or not _is_telling(group, root) else most if _is_last_run(group) else comfortable

        opening.descend(limit_for, _LEAST_SHARE)
    return opening.opened


def _is_telling(group: Group, root: Group) -> bool:
    """The insides of a saver or of a variable are the same in every model.

    A layer of hundreds of loose ops says more as one box, unless there is little else to show.
    """
    if is_bookkeeping(group.name) or group.only_stores:
        return False
    return group.kind != "scope" or len(group.items) >= _NEARLY_ALL * len(root.items) or not _has_runs(group)


def _is_last_run(group: Group) -> bool:
    """A run says little about its members, so it is worth a larger picture to see them."""
    return group.kind == "run" and not _has_runs(group)


def _has_runs(group: Group) -> bool:
    return any(isinstance(member, Group) and member.kind == "run" for member in group.members)


class _Opening:
    def __init__(self, root: Group) -> None:
        self.root = root
        self.opened = {root}
        self.boxes = len(root.members)
        self.has_enough_frames = False  # In the levels that `descend` has passed.

    def descend(self, limit_for: Callable[[Group], int], least_share: float = 0, *, evenly: bool = True) -> None:
        """Open groups level by level, the largest first, while the boxes stay within each one's limit.

        `evenly` opens all or none of those that differ only in their numbers. Together they must hold `least_share` of
        the nodes that could be opened at all.
        """
        level = [self.root]
        least = None
        is_framed = self.has_enough_frames = False
        while level:
            below = [member for group in level for member in group.members if isinstance(member, Group)]
            limits = {group: limit_for(group) for group in below if group not in self.opened}
            batches: dict[object, list[Group]] = {}
            for group, limit in limits.items():
                if limit >= self.boxes:
                    batches.setdefault(_likeness(group) if evenly else group, []).append(group)
            least = least or least_share * sum(map(_weight, batches.values()))
            for batch in sorted(batches.values(), key=_weight, reverse=True):
                if _weight(batch) >= least and self.boxes + _growth(batch) <= limits[batch[0]]:
                    self.boxes += _growth(batch)
                    self.opened.update(batch)
            level = [group for group in below if group in self.opened]
            is_framed |= any(group.kind == "scope" for group in level)
            self.has_enough_frames = is_framed and self._computing_boxes() >= _ENOUGH_BOXES

    def _computing_boxes(self) -> int:
        shown = (member for group in self.opened for member in group.members if member not in self.opened)
        return sum(not (isinstance(member, Group) and member.only_stores) for member in shown)


def _weight(groups: list[Group]) -> int:
    return sum(len(group.items) for group in groups)


def _growth(groups: list[Group]) -> int:
    return sum(len(group.members) - 1 for group in groups)


def _likeness(group: Group) -> str:
    return group.kind if group.kind == "run" else re.sub(r"_?\d+[a-z]?", "", group.name)
