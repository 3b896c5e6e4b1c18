"""The tree of what can fold. Scopes give most of it; where a scope is too wide, further groups are made up."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal

from graphtool.ops.traits import LAYERS, PLACEHOLDERS, VARIABLES
from graphtool.view.acyclic import cycles, in_stages, quotient
from graphtool.view.runs import RUN, Row
from graphtool.view.scene import Item

_DEEPEST = 16  # Further slashes are just part of a name.
WIDEST = 40
_MOST_FAMILIES_TRIED = 8
_MOST_IN_ONE_OP = 2
_MOST_KEPT_APART = 12
_NUMBERED_PART = re.compile(r"[^/]{0,60}?\d[a-z]?[_.](?=\d*\D)")
_BOOKKEEPING = re.compile(
    r"(save|init|init_all_tables|report_uninitialized_\w+|gradients|gradient_tape|train|training|optimizer|OptimizeLoss"
    r"|Adam|Adagrad|Adadelta|Ftrl|GradientDescent|Momentum|RMSProp|RMSprop|SGD|ExponentialMovingAverage)(_\d+)?"
)


class Group:
    """A scope; a family of siblings whose names begin alike (`conv4_*`); or a run of consecutive siblings.

    `prefix` is the scope that its members are in, with its slash. `items` is all that lies below it. A scope that
    is left and entered again comes as several groups, each with its `part`, such as "1 of 2".
    """

    def __init__(self, kind: Literal["scope", "family", "run"], name: str, prefix: str, items: list[Item]) -> None:
        self.kind = kind
        self.name = name
        self.prefix = prefix
        self.items = items
        self.part = ""

    @cached_property
    def members(self) -> list[Member]:
        """Worked out on demand, since most groups of a large graph are never opened."""
        return _narrowed(_by_scope(self.items, self.prefix), self.prefix)

    @cached_property
    def size(self) -> int:
        """How many of the file's nodes it holds."""
        return sum(each.is_stored for item in self.items for each in (item, *item.operands))

    @cached_property
    def only_stores(self) -> bool:
        """Whether this holds variables, with their initializers and reads, and computes nothing from other nodes."""
        if not any(item.op in VARIABLES for item in self.items):
            return False
        inside = set(self.items)
        return any(item.name == self.name and item.op in VARIABLES for item in self.items) or not any(
            item.op in LAYERS or any(link.source.host not in inside for link in item.inputs) for item in self.items
        )

    @cached_property
    def changes(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for item in self.items:
            if item.change in ("added", "removed"):
                counts[item.change] += 1 + len(item.operands)
            elif item.change:
                counts[item.change] += 1
        return counts

    @cached_property
    def severities(self) -> Counter[str]:
        return Counter(finding.severity for item in self.items for finding in item.findings)

    @cached_property
    def inside(self) -> list[str]:
        """The marks in the functions that its nodes call."""
        return list(dict.fromkeys(mark for item in self.items for mark in item.inside))

    @cached_property
    def has_error(self) -> bool:
        return "error" in self.severities or "error" in self.inside

    @cached_property
    def change(self) -> str:
        """What holds for the group as a whole."""
        whole = [change for change in ("added", "removed") if all(item.change == change for item in self.items)]
        return whole[0] if whole and self.items else "changed" if self.changes else ""

    @cached_property
    def hides_something(self) -> bool:
        """Whether folding it would hide which node is at fault, differs or was asked for."""
        return self.change == "changed" or self.has_error or any(item.is_focus for item in self.items)


Member = Item | Group


def root_group(items: list[Item]) -> Group:
    return Group("scope", "", "", items)


def items_of(member: Member) -> list[Item]:
    return member.items if isinstance(member, Group) else [member]


def scopes_of(name: str) -> Iterator[str]:
    """Yield "a" and "a/b" for "a/b/c"."""
    return accumulate(name.split("/", _DEEPEST)[:-1], lambda scope, part: f"{scope}/{part}")


def is_bookkeeping(name: str) -> bool:
    """Whether this is what TensorFlow calls a saver, an initializer or an optimizer. Those touch every layer."""
    return _BOOKKEEPING.fullmatch(name.rpartition("/")[2]) is not None


def _by_scope(items: list[Item], prefix: str) -> list[Member]:
    """A node that is named like a scope goes into that scope, and a scope of one node is just that node."""
    if prefix.count("/") >= _DEEPEST:
        return list(items)
    by_name: dict[str, list[Item]] = {}
    for item in items:
        by_name.setdefault(item.name[len(prefix) :].partition("/")[0], []).append(item)
    parts: list[tuple[str, list[Item]]] = []
    for name, inside in by_name.items():
        scope = f"{prefix}{name}/"
        parts += [(scope, inside)] if _is_scope(inside, scope) else [(scope, [item]) for item in inside]
    members: list[Member] = []
    for (scope, _), pieces in zip(parts, in_stages([inside for _, inside in parts])):
        for number, piece in enumerate(pieces, 1):
            if _is_scope(piece, scope):
                members.append(group := _scope(scope, piece))
                group.part = f"{number} of {len(pieces)}" * (len(pieces) > 1)
            else:
                members += piece
    return members


def _is_scope(items: list[Item], scope: str) -> bool:
    return len(items) > 1 and any(item.name.startswith(scope) for item in items) and not _is_one_op(items, scope)


def _is_one_op(items: list[Item], scope: str) -> bool:
    """TensorFlow puts an op's small helpers in a scope of its name, which is not worth a frame."""
    return len(items) <= _MOST_IN_ONE_OP and any(item.name == scope[:-1] and item.op not in VARIABLES for item in items)


def _scope(prefix: str, items: list[Item]) -> Group:
    """Scopes that hold nothing but one another become one."""
    for scope in scopes_of(items[0].name):
        if len(scope) >= len(prefix):
            if not all(item.name.startswith(f"{scope}/") for item in items):
                break
            prefix = f"{scope}/"
    return Group("scope", prefix[:-1], prefix, items)


def _narrowed(members: list[Member], prefix: str, stem: str = "") -> list[Member]:
    if len(members) > WIDEST or (stem and len(members) > RUN):
        members = _by_family(members, prefix, stem or prefix)
    if len(members) <= WIDEST:
        return members
    large = sum(len(items_of(member)) for member in members) / _MOST_KEPT_APART
    notable = [at for at, member in enumerate(members) if len(items_of(member)) > large]
    notable += (at for at, member in enumerate(members) if _stands_apart(member))
    apart = dict.fromkeys(notable[:_MOST_KEPT_APART])
    row = Row(quotient([items_of(member) for member in members]), apart)
    ordered = [members[at] for at in row.order]
    runs = dict(enumerate(ordered))  # By where in the row each starts.
    while len(runs) + len(apart) > WIDEST:
        runs = {
            start: _made_up(
                "run",
                prefix + _run_name(ordered[start].name[len(prefix) :], ordered[stop - 1].name[len(prefix) :]),
                prefix,
                [runs[at] for at in range(start, stop) if at in runs],
            )
            for start, stop in pairwise(row.coarser([*runs, len(ordered)]))
        }
    return [*(members[at] for at in apart), *runs.values()]


def _run_name(first: str, last: str) -> str:
    """A layer of one node goes by its scope, as one of several nodes does."""
    return f"{first.partition('/')[0]} … {last.partition('/')[0]}"


def _by_family(members: list[Member], prefix: str, stem: str) -> list[Member]:
    """Only a numbered part makes a family: `conv4_*` is a stage of a network, but `add_*` is scattered all over it."""
    families: dict[str | Member, list[Member]] = {}
    for member in members:
        match = _NUMBERED_PART.match(member.name, len(stem)) if len(stem) - len(prefix) < 100 else None
        families.setdefault(stem + match[0] if match else member, []).append(member)
    _break_cycles(families)
    return [
        _made_up("family", f"{key}*", prefix, _narrowed(family, prefix, key))
        if isinstance(key, str) and len(family) > 1
        else family[0]
        for key, family in families.items()
    ]


def _break_cycles(families: dict[str | Member, list[Member]]) -> None:
    """Give up the most scattered family on each cycle, and after a few rounds all of them."""
    for attempt in range(_MOST_FAMILIES_TRIED + 1):
        keys = list(families)
        parts = [[item for member in family for item in items_of(member)] for family in families.values()]
        found = cycles(parts) if any(len(family) > 1 for family in families.values()) else []
        if not found:
            return
        for cycle in found:
            gaps = {at: _gaps(parts[at]) for at in cycle if len(families[keys[at]]) > 1}
            for at in gaps if attempt == _MOST_FAMILIES_TRIED else [max(gaps, key=gaps.__getitem__)]:
                families.update({member: [member] for member in families.pop(keys[at])})


def _gaps(items: list[Item]) -> int:
    positions = [item.position for item in items]
    return max(positions) - min(positions) - len(items)


def _made_up(kind: Literal["family", "run"], name: str, prefix: str, members: list[Member]) -> Member:
    if len(members) == 1:
        return members[0]
    group = Group(kind, name, prefix, [item for member in members for item in items_of(member)])
    group.members = members
    return group


def _stands_apart(member: Member) -> bool:
    is_endpoint = isinstance(member, Item) and (member.op in PLACEHOLDERS or member.is_boundary or bool(member.ends))
    return is_endpoint or is_bookkeeping(member.name)
