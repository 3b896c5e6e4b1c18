"""Shape rules that many families share. Register one with `shape_rule("A", "B")(like_first)`."""

from graphtool.ops.facts import Fact
from graphtool.tensors.shapes import Shape, broadcast, merge


def like_first(first: Fact, *_others: Fact | list[Fact]) -> Shape:
    return first.dims


def scalar(*_inputs: Fact | list[Fact]) -> Shape:
    return ()


def broadcasting(first: Fact, second: Fact) -> Shape:
    return broadcast(first.dims, second.dims)


def like_both(first: Fact, second: Fact) -> Shape:
    return merge(first.dims, second.dims)
