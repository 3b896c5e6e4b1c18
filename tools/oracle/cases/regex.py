"""RE2's syntax, above all where it differs from Python's."""

from collections.abc import Iterator

import numpy as np

from tools.oracle.case import Case
from tools.oracle.cases.strings import texts

TEXTS = texts("", "abc", "aab Abc_1\n", "a\nb\v", "ÉéK ٣日本!", "[a-z]^$\\.{,2}", b"a\xffb", "x\ty  (z)")
PATTERNS = r"""
    a* a*? b| ^ $ ^a (?m)^ (?m)$ \Aa b\z . (?s). \b \B \w+ \W \d \D+ \s \S+ [^a] [\w-] [^\W\d] []a] [^]a] [a\]] [a-]
    [[:alpha:]]+ [[:^alpha:]] [[:punct:][:space:]] [[a] \pL+ \p{Lu} \PL \p{^L} [\p{Nd}\p{P}] [^\pL\s] \p{Any}
    (?i)é a(?i)b|k (?i:a)b (?i)a(?-i)b (?i)[a-c] (?U)a+ (?U)a+? (a)|b (?P<x>a)(b)? a{2} a{1,} a{,2} { \Q^$\\E. \x41
    \x{65e5} \101 \t \_ \- [\x00-\x20] ^* [!-/] (|a)+ (?:a|ab)(c|bc)
    ( ) [a a** a*+ (?=a) (?<!a)b (a)\1 \Z \e a{1001} a{2,1} [z-a] \p{Nope} * (?x)a \é
"""


def cases(_rng: np.random.Generator) -> Iterator[Case]:
    for pattern in PATTERNS.split():
        yield Case("RegexReplace", TEXTS, pattern, r"<\0>")
        yield Case("StaticRegexFullMatch", TEXTS, pattern=f"(?:{pattern})+")
    for rewrite in (r"\2\1", r"\\1", r"\3", "", r"$1é"):
        for everywhere in (False, True):
            yield Case("StaticRegexReplace", TEXTS, pattern="(a)(b)?", rewrite=rewrite, replace_global=everywhere)
    yield Case("RegexFullMatch", TEXTS.reshape(2, 4), "a.*")
    yield Case("RegexFullMatch", TEXTS, ["a"])
