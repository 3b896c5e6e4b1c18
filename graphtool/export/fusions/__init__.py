"""Several nodes that become one ONNX op, such as a LayerNormalization or a Conv with its bias.

A fusion takes the `Translator` and a match, whose nodes have all been translated already: `b.tensor` gives the tensor
of a capture. It returns what the root's rule would, or None to leave the root to that rule, as a Refusal also does.
Whatever it makes needless is removed, so it need not care who else reads the inner nodes.

    @fusion("Mul(x=*, Sigmoid(x=*))")
    def swish(b: Translator, match: Match) -> Tensor | None: ...
"""

import importlib
import pkgutil
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar

from graphtool.matching import patterns
from graphtool.matching.tree import Pattern, root_ops

F = TypeVar("F", bound=Callable[..., Any])


class Fusion(NamedTuple):
    pattern: Pattern
    translate: Callable[..., Any]


_by_op: dict[str, list[Fusion]] = defaultdict(list)


def fusion(pattern: Pattern | str) -> Callable[[F], F]:
    """Register the decorated function for the matches of a pattern, whose root must name its ops."""

    def register(function: F) -> F:
        parsed = patterns.pattern(pattern)
        for op in root_ops(parsed) or ():
            _by_op[op].append(Fusion(parsed, function))
        return function

    return register


@cache
def fusions_by_op() -> dict[str, list[Fusion]]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return dict(_by_op)
