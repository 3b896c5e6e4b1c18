"""Ops that match and replace by regular expression."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import re2

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.families.strings.elementwise import mapped
from graphtool.ops.operands import scalar_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array, to_bytes, to_text
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, with_rank

_REWRITE_ESCAPE = re.compile(rb"\\([0-9\\])")
_WIDE_CHARACTER = re.compile(rb"[\xc0-\xf7][\x80-\xbf]{1,3}")


def _compiled(pattern: str) -> Any:
    """RE2 is TensorFlow's own engine, and takes linear time whatever a model's pattern is."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(to_bytes(pattern), options)
    except re2.error as error:
        raise OpError(f"invalid pattern {pattern[:200]!r}: {to_text(error.args[0])[:200]}") from None


@kernel("StaticRegexFullMatch")
def static_full_match(texts: Array, *, pattern: str) -> Array:
    matches = _compiled(pattern).fullmatch
    return mapped(lambda text: matches(text) is not None, texts, np.bool_)


@kernel("RegexFullMatch")
def full_match(texts: Array, pattern: Array) -> Array:
    return static_full_match(texts, pattern=to_text(scalar_of(pattern, "the pattern")))


def _matches(pattern: Any, text: bytes) -> Iterator[Any]:
    """Yield what RE2's C++ replaces: never an empty match where the one before ended, or inside a character."""
    position, last_end = 0, -1
    while position <= len(text) and (match := pattern.search(text, position)):
        if match.end() == last_end:
            character = _WIDE_CHARACTER.match(text, position)
            position = character.end() if character else position + 1
        else:
            yield match
            position = last_end = match.end()


@kernel("StaticRegexReplace")
def static_replace(texts: Array, *, pattern: str, rewrite: str, replace_global: bool) -> Array:
    """In the rewrite, \\0 to \\9 are groups. As in RE2, one that names a missing group replaces nothing."""
    compiled = _compiled(pattern)
    split = _REWRITE_ESCAPE.split(to_bytes(rewrite))
    parts = [int(part) if index % 2 and part != b"\\" else part for index, part in enumerate(split)]
    if any(isinstance(part, int) and part > compiled.groups for part in parts):
        return texts

    def replaced(text: bytes) -> bytes:
        pieces, done = [], 0
        for match in islice(_matches(compiled, text), None if replace_global else 1):
            pieces.append(text[done : match.start()])
            pieces += [part if isinstance(part, bytes) else match[part] or b"" for part in parts]
            done = match.end()
        check_allocation([sum(map(len, pieces))], 1)
        return b"".join(pieces) + text[done:]

    return mapped(replaced, texts)


@kernel("RegexReplace")
def replace(texts: Array, pattern: Array, rewrite: Array, *, replace_global: bool) -> Array:
    search, replacement = to_text(scalar_of(pattern, "the pattern")), to_text(scalar_of(rewrite, "the rewrite"))
    return static_replace(texts, pattern=search, rewrite=replacement, replace_global=replace_global)


@shape_rule("RegexFullMatch", "RegexReplace", "StaticRegexFullMatch", "StaticRegexReplace")
def regex_shape(texts: Fact, *scalars: Fact) -> Shape:
    for operand in scalars:
        with_rank(operand.dims, 0, "each of the pattern and the rewrite")
    return texts.dims
