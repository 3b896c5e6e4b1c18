"""Where a swap is made: in a function's body, or in each signature's own opened calls."""

from functools import cached_property
from typing import NamedTuple

from graphtool.diagnostics import GraphError, listing
from graphtool.graph.names import CONTROL, split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model.names import Names, Place
from graphtool.model.serving import input_keys
from graphtool.model.signatures import signature_keys
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.editing.targets import Targets


class Site(NamedTuple):
    """With `in_body`, both lie in one function, which is edited for all that call it.

    `signature` is the one in which the names mean these places. With `is_limited`, only what that executes is swapped.
    """

    old: Place
    new: Place
    in_body: bool = False
    signature: str | None = None
    is_limited: bool = False

    @property
    def ends(self) -> tuple[object, object]:
        """What tells OLD, and NEW, from any other tensor."""
        old, new = ((place.node, place.port or 0, self.in_body or place.calls) for place in (self.old, self.new))
        return old, new


class SwapPlaces:
    def __init__(self, draft: Draft, targets: Targets) -> None:
        self._draft, self._targets, self._graph = draft, targets, draft.graph

    def sites(self, old: str, new: str) -> list[Site]:
        """Return the sites in the signature in use and, unless that was chosen, in the others of its model."""
        targets = self._targets
        old, new = targets.before_renames(old), targets.before_renames(new)
        if CONTROL in (split_name(old)[1], split_name(new)[1]):
            raise GraphError("bad-mapping", f"cannot swap {old!r} for {new!r}: a control edge is no tensor")
        others = [] if targets.is_chosen else self._others if targets.signature is None else targets.for_same_model
        is_for_all = targets.signature is None and bool(others)
        sites: list[Site] = []
        refusals: dict[Names, GraphError] = {}
        for names in others if is_for_all else [targets, *others]:
            try:
                found = self._sites_in(names, old, new)
            except GraphError as error:
                if names is targets and error.code != "unknown-name":
                    raise
                refusals[names] = error
                continue
            for site in found:
                if sites and not (site.in_body or self._suits(names, site)):
                    continue
                if all(other.ends != site.ends for other in sites):
                    # A variable is the same in all signatures, while each has a NEW of its own.
                    is_limited = targets.is_chosen or any(other.ends[0] == site.ends[0] for other in sites)
                    key = names.signature.key if names.signature else None
                    sites.append(site._replace(signature=key, is_limited=is_limited and not site.in_body))
        if not sites:
            raise next(iter(refusals.values()))
        if left := [each.signature.key for each in (targets, *others) if each.signature and _misses(each, old, sites)]:
            message = f"{old!r} is not swapped in {listing(left)}, where {new!r} names no single tensor of its own"
            self._draft.warn("idle-mapping", message, "swap it there with `signature=`")
        return sites

    @cached_property
    def _others(self) -> list[Names]:
        own = self._targets.signature
        return [Names(self._graph, key) for key in signature_keys(self._graph) if own is None or key != own.key]

    def _sites_in(self, names: Names, old: str, new: str) -> list[Site]:
        olds, news = names.places(old, "inputs"), names.places(new, "inputs")
        node, body = olds[0].node, olds[0].node.graph
        is_one_pair = len({place.node for place in olds}) == len({place.node for place in news}) == 1
        if is_one_pair and body is news[0].node.graph and body is not self._graph:
            is_every_call = len(olds) == len(news) == len(names.places_of([node]))
            if is_every_call and not self._runs_elsewhere(node):
                return [Site(olds[0], news[0], in_body=True)]
            twins = {place.calls: place for place in news}
            if all(place.calls in twins for place in olds):
                return [Site(place, twins[place.calls]) for place in olds]
        return [Site(names.place(old, "inputs"), names.place(new, "inputs"))]

    def _runs_elsewhere(self, node: Node) -> bool:
        """Whether a signature that must stay as it is executes the node too."""
        if not self._targets.is_chosen:
            return self._targets.runs_in_other_models(node)
        return any(place.calls is not None for names in self._others for place in names.places_of([node]))

    def _suits(self, names: Names, site: Site) -> bool:
        """Whether a swap applies to this signature too.

        A signature follows another's swap only if it executes OLD, and NEW needs none of the other's inputs.
        """
        served, keys = names.executed_in(self._graph), input_keys(self._graph)
        if site.old.calls is None or site.new.calls is None or _outermost(site.old) not in served:
            return False
        return not any(Output(node) in keys for node in ancestors([_outermost(site.new)], done=served))


def _outermost(place: Place) -> Node:
    return place.calls[0] if place.calls else place.node


def _misses(names: Names, old: str, sites: list[Site]) -> bool:
    """Whether a signature executes OLD at a place that no site reaches."""
    try:
        places = names.places(old, "inputs")
    except GraphError:
        return False
    served = names.executed_in(names.graph)
    return any(
        not any(site.old.node is place.node and (site.in_body or site.old.calls == place.calls) for site in sites)
        for place in places
        if place.calls is not None and _outermost(place) in served
    )
