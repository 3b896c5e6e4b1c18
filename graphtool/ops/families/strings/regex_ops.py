"""Ops that match and replace by regular expression."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from graphtool.ops.facts import Fact
from graphtool.ops.families.strings.elementwise import mapped
from graphtool.ops.families.strings.re2_syntax import compile_re2
from graphtool.ops.operands import scalar_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array, to_bytes, to_text
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, with_rank

_REWRITE_ESCAPE = re.compile(r"\\([0-9\\])")


@kernel("StaticRegexFullMatch")
def static_full_match(texts: Array, *, pattern: str) -> Array:
    matches = compile_re2(pattern).fullmatch
    return mapped(lambda text: matches(to_text(text)) is not None, texts, np.bool_)


@kernel("RegexFullMatch")
def full_match(texts: Array, pattern: Array) -> Array:
    return static_full_match(texts, pattern=to_text(scalar_of(pattern, "the pattern")))


def _matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Yield matches as RE2 finds them: never an empty one where the one before ended."""
    position, last_end = 0, -1
    while position <= len(text) and (match := pattern.search(text, position)):
        if match.end() == last_end:
            position += 1
        else:
            yield match
            position = last_end = match.end()


@kernel("StaticRegexReplace")
def static_replace(texts: Array, *, pattern: str, rewrite: str, replace_global: bool) -> Array:
    """In the rewrite, \\0 to \\9 are groups. As in RE2, one that names a missing group replaces nothing."""
    compiled = compile_re2(pattern)
    parts = [
        int(part) if index % 2 and part != "\\" else part for index, part in enumerate(_REWRITE_ESCAPE.split(rewrite))
    ]
    if any(isinstance(part, int) and part > compiled.groups for part in parts):
        return texts

    def replaced(data: bytes) -> bytes:
        text, pieces, done = to_text(data), [], 0
        for match in islice(_matches(compiled, text), None if replace_global else 1):
            pieces.append(text[done : match.start()])
            pieces += [part if isinstance(part, str) else match[part] or "" for part in parts]
            done = match.end()
        check_allocation([sum(map(len, pieces))], 1)
        return to_bytes("".join(pieces) + text[done:])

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
