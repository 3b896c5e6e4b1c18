"""The tree of what can fold. Scopes give most of it; where a scope is too wide, further groups are made up."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import Literal

from graphtool.graph.function import BOUNDARY_OPS
from graphtool.ops.traits import PLACEHOLDERS, VARIABLES
from graphtool.view.scene import Item

LAYER_OPS = re.compile(r"Conv[23]D|DepthwiseConv|MatMul|Einsum|LSTM|GRU|RNN")

_DEEPEST = 16  # Further slashes are just part of a name.
WIDEST = 40
_RUN = 10
_MOST_IN_ONE_OP = 2
_MOST_KEPT_APART = 12
_NUMBERED_PART = re.compile(r"[^/]{0,60}?\d[a-z]?[_.](?=\d*\D)")
_BOOKKEEPING = re.compile(
    r"(save|init|init_all_tables|report_uninitialized_\w+|gradients|gradient_tape|train|training|optimizer|OptimizeLoss"
    r"|Adam|Adagrad|Adadelta|Ftrl|GradientDescent|Momentum|RMSProp|RMSprop|SGD|ExponentialMovingAverage)(_\d+)?"
)


class Group:
    """A scope; a family of siblings whose names begin alike (`conv4_*`); or a run of consecutive siblings.

    `prefix` is the scope that its members are in, with its slash. `items` is all that lies below it.
    """

    def __init__(self, kind: Literal["scope", "family", "run"], name: str, prefix: str, items: list[Item]) -> None:
        self.kind = kind
        self.name = name
        self.prefix = prefix
        self.items = items

    @cached_property
    def members(self) -> list[Member]:
        """Worked out on demand, since most groups of a large graph are never opened."""
        return _narrowed(_by_scope(self.items, self.prefix), self.prefix)

    @cached_property
    def size(self) -> int:
        return sum(1 + len(item.operands) for item in self.items)

    @cached_property
    def only_stores(self) -> bool:
        """Whether this holds variables, with their initializers and reads, and computes nothing from other nodes."""
        if not any(item.node.op in VARIABLES for item in self.items):
            return False
        inside = set(self.items)
        return any(item.node.name == self.name and item.node.op in VARIABLES for item in self.items) or not any(
            LAYER_OPS.search(item.node.op) or any(link.source.host not in inside for link in item.inputs)
            for item in self.items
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
    def change(self) -> str:
        """What holds for the group as a whole."""
        whole = [change for change in ("added", "removed") if self.changes[change] == self.size]
        return whole[0] if whole and self.items else "changed" if self.changes else ""

    @cached_property
    def hides_something(self) -> bool:
        """Whether folding it would hide which node is at fault, differs or was asked for."""
        return self.change == "changed" or "error" in self.severities or any(item.is_focus for item in self.items)


Member = Item | Group


def root_group(items: list[Item]) -> Group:
    return Group("scope", "", "", items)


def name_of(member: Member) -> str:
    return member.name if isinstance(member, Group) else member.node.name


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
    parts: dict[str, list[Item]] = {}
    members: list[Member] = []
    for item in items:
        parts.setdefault(item.node.name[len(prefix) :].partition("/")[0], []).append(item)
    for part, inside in parts.items():
        scope = f"{prefix}{part}/"
        if (
            len(inside) > 1
            and any(item.node.name.startswith(scope) for item in inside)
            and not _is_one_op(inside, scope)
        ):
            members.append(_scope(scope, inside))
        else:
            members += inside
    return members


def _is_one_op(items: list[Item], scope: str) -> bool:
    """TensorFlow puts an op's small helpers in a scope of its name, which is not worth a frame."""
    return len(items) <= _MOST_IN_ONE_OP and any(
        item.node.name == scope[:-1] and item.node.op not in VARIABLES for item in items
    )


def _scope(prefix: str, items: list[Item]) -> Group:
    """Scopes that hold nothing but one another become one."""
    for scope in scopes_of(items[0].node.name):
        if len(scope) >= len(prefix):
            if not all(item.node.name.startswith(f"{scope}/") for item in items):
                break
            prefix = f"{scope}/"
    return Group("scope", prefix[:-1], prefix, items)


def _narrowed(members: list[Member], prefix: str, stem: str = "") -> list[Member]:
    if len(members) > WIDEST or (stem and len(members) > _RUN):
        members = _by_family(members, prefix, stem or prefix)
    if len(members) <= WIDEST:
        return members
    large = sum(len(items_of(member)) for member in members) / _MOST_KEPT_APART
    notable = [member for member in members if len(items_of(member)) > large] + list(filter(_stands_apart, members))
    apart = dict.fromkeys(notable[:_MOST_KEPT_APART])
    runs = [member for member in members if member not in apart]
    ends = [(name_of(member), name_of(member)) for member in runs]
    while len(runs) + len(apart) > WIDEST:
        starts = range(0, len(runs), _RUN)
        ends = [(ends[start][0], ends[start : start + _RUN][-1][1]) for start in starts]
        runs = [
            _made_up("run", f"{first} … {last[len(prefix) :]}", prefix, runs[start : start + _RUN])
            for start, (first, last) in zip(starts, ends)
        ]
    return [*apart, *runs]


def _by_family(members: list[Member], prefix: str, stem: str) -> list[Member]:
    """Only a numbered part makes a family: `conv4_*` is a stage of a network, but `add_*` is scattered all over it."""
    families: dict[str | Member, list[Member]] = {}
    for member in members:
        match = _NUMBERED_PART.match(name_of(member), len(stem)) if len(stem) - len(prefix) < 100 else None
        families.setdefault(stem + match[0] if match else member, []).append(member)
    return [
        _made_up("family", f"{key}*", prefix, _narrowed(family, prefix, key))
        if isinstance(key, str) and len(family) > 1
        else family[0]
        for key, family in families.items()
    ]


def _made_up(kind: Literal["family", "run"], name: str, prefix: str, members: list[Member]) -> Member:
    if len(members) == 1:
        return members[0]
    group = Group(kind, name, prefix, [item for member in members for item in items_of(member)])
    group.members = members
    return group


def _stands_apart(member: Member) -> bool:
    is_endpoint = isinstance(member, Item) and (member.node.op in PLACEHOLDERS or member.node.op in BOUNDARY_OPS)
    return is_endpoint or is_bookkeeping(name_of(member))
