"""RE2 patterns, which TensorFlow's ops take, as Python patterns.

Scripts such as `\\p{Greek}` are refused, since Python has no table of them. Matching backtracks, which RE2's does not.
"""

import re
import sys
import unicodedata
from functools import cache, lru_cache
from itertools import groupby

from graphtool.diagnostics import OpError

Ranges = list[tuple[int, int]]

# Each pair of characters is a range.
_NAMED_CLASSES = {
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "ascii": "\0\x7f",
    "blank": "\t\t  ",
    "cntrl": "\0\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\r  ",
    "upper": "AZ",
    "word": "09AZ__az",
    "xdigit": "09AFaf",
}
_PERL_CLASSES = {"d": "09", "s": "\t\n\f\r  ", "w": "09AZ__az"}
_CONTROL_ESCAPES = {"a": 7, "f": 12, "n": 10, "r": 13, "t": 9, "v": 11}
_ASSERTIONS = {r"\A": r"\A", r"\z": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?a:(?!\b))"}
_MAX_REPEAT = 1000
_INVALID_BYTES = r"\udc80-\udcff"  # How `to_text` keeps them. Nothing matches one.

_CLASS_ESCAPE = r"\\[dDsSwW] | \\[pP](?:\{[^}]*\}|.)"
_CHARACTER = r"\\x\{[0-9a-fA-F]+\} | \\x[0-9a-fA-F]{2} | \\0[0-7]{0,2} | \\[1-7][0-7]{1,2} | \\. | ."
_POSIX_CLASS = r"\[:\^?[a-z]+:\]"
_MEMBER = re.compile(
    rf"(?P<set>{_POSIX_CLASS} | {_CLASS_ESCAPE}) | (?P<low>{_CHARACTER}) (?:-(?P<high>{_CHARACTER}))?", re.X | re.S
)
_TOKEN = re.compile(
    rf"""
      \\Q(?P<quoted>.*?)(?:\\E|\Z)
    | (?P<assertion>\\[AzbB] | [$^])
    | (?P<set>{_CLASS_ESCAPE})
    | (?P<members>\[\^?+\]?+(?:{_POSIX_CLASS} | \\. | [^]\\])*+\])
    | (?P<flags>\(\?[imsU]*(?:-[imsU]+)?[:)])
    | (?P<open>\((?:\?P?<\w+>)?)
    | (?P<repeat>(?:[*+?] | \{{[0-9]+(?:,[0-9]*)?\}})\??)
    | (?P<symbol>[).|[])
    | (?P<literal>{_CHARACTER})
    """,
    re.X | re.S,
)


@lru_cache(maxsize=256)
def compile_re2(pattern: str) -> re.Pattern[str]:
    """Raises OpError for a pattern that RE2 refuses."""
    try:
        return re.compile(_Translator().translate(pattern))
    except (re.error, RecursionError, OverflowError) as error:
        reason = error.msg if isinstance(error, re.error) else "it is too large"
        raise OpError(f"invalid pattern {pattern!r}: {reason}") from None


class _Translator:
    """Applies flags atom by atom, because RE2 can change them anywhere and Python cannot."""

    def __init__(self) -> None:
        self._scopes: list[set[str]] = [set()]  # The flags of each open group.

    def translate(self, pattern: str) -> str:
        parts = []
        previous = None
        for token in _TOKEN.finditer(pattern):
            kind = token.lastgroup or ""
            if kind == "repeat" and previous in ("repeat", "open"):
                raise re.error(f"bad repetition operator {token[0]}; RE2 has no look-around or possessive forms")
            parts.append(self._part(kind, token[kind]))
            previous = kind
        return "".join(parts)

    def _part(self, kind: str, text: str) -> str:
        flags = self._scopes[-1]
        match kind:
            case "quoted":
                return "".join(self._cased(re.escape(character)) for character in text)
            case "literal":
                return self._cased(re.escape(chr(_code_point(text))))
            case "set" | "members":
                return self._cased(_python_class(text if kind == "members" else f"[{text}]"))
            case "assertion":
                anchors = {"^": "(?m:^)", "$": "(?m:$)"} if "m" in flags else {"^": r"\A", "$": r"\Z"}
                return f"(?:{(_ASSERTIONS | anchors)[text]})"
            case "repeat":
                return _repetition(text, swap_greed="U" in flags)
            case "flags" | "open":
                return self._enter(kind, text)
        return self._symbol(text)

    def _enter(self, kind: str, text: str) -> str:
        if kind == "open":
            self._scopes.append(self._scopes[-1])
            return "("
        on, _, off = text[2:-1].partition("-")
        flags = (self._scopes[-1] | set(on)) - set(off)
        if text.endswith(")"):
            self._scopes[-1] = flags
            return ""
        self._scopes.append(flags)
        return "(?:"

    def _symbol(self, text: str) -> str:
        if text == ".":
            return f"[^{_INVALID_BYTES}]" if "s" in self._scopes[-1] else rf"[^\n{_INVALID_BYTES}]"
        if text == "[" or (text == ")" and len(self._scopes) == 1):
            raise re.error(f"unmatched {text}")
        if text == ")":
            self._scopes.pop()
        return text

    def _cased(self, atom: str) -> str:
        return f"(?i:{atom})" if "i" in self._scopes[-1] else atom


def _repetition(text: str, *, swap_greed: bool) -> str:
    if any(int(count) > _MAX_REPEAT for count in re.findall("[0-9]+", text)):
        raise re.error(f"bad repetition operator {text}")
    if not swap_greed:
        return text
    return text[:-1] if text[1:].endswith("?") else f"{text}?"


def _code_point(text: str) -> int:
    escaped = text[1:]
    if text[0] != "\\":
        return ord(text)
    if escaped in _CONTROL_ESCAPES:
        return _CONTROL_ESCAPES[escaped]
    if len(escaped) > 1 or escaped == "0":
        code = int(escaped[1:].strip("{}"), 16) if escaped[0] == "x" else int(escaped, 8)
        if code <= sys.maxunicode:
            return code
    elif escaped and escaped.isascii() and not escaped.isalnum():
        return ord(escaped)
    raise re.error(f"invalid escape sequence {text}")


def _python_class(text: str) -> str:
    is_negated = text.startswith("[^")
    ranges: Ranges = []
    for member in _MEMBER.finditer(text[1 + is_negated : -1]):
        if member["set"]:
            ranges += _set_ranges(member["set"])
        else:
            ranges.append((_code_point(member["low"]), _code_point(member["high"] or member["low"])))
    listed = "".join(rf"\U{low:08x}-\U{high:08x}" for low, high in ranges)
    if is_negated:
        return f"[^{listed}{_INVALID_BYTES}]"
    return f"[{listed}]" if listed else "(?!)"


def _set_ranges(text: str) -> Ranges:
    """Return the sorted ranges of a class such as `[:alpha:]`, `\\W` or `\\p{Lu}`."""
    name = text[2:].strip("{}:]")
    if text[1] in "pP":
        ranges = _category_ranges(name.removeprefix("^"))
    elif bounds := _NAMED_CLASSES.get(name.removeprefix("^")) or _PERL_CLASSES.get(text[1].lower()):
        ranges = list(zip(map(ord, bounds[::2]), map(ord, bounds[1::2])))
    else:
        raise re.error(f"invalid character class {text}")
    return _complement(ranges) if text[1].isupper() != name.startswith("^") else ranges


def _complement(ranges: Ranges) -> Ranges:
    taken = sorted([*ranges, (0xD800, 0xDFFF)])
    starts, ends = [0, *(high + 1 for _, high in taken)], [*(low - 1 for low, _ in taken), sys.maxunicode]
    return [(start, end) for start, end in zip(starts, ends) if start <= end]


def _category_ranges(name: str) -> Ranges:
    if name == "Any":
        return _complement([])
    ranges = [span for category, span in _category_runs() if name in (category, category[0]) and category != "Cn"]
    if not ranges:
        raise re.error(f"{name!r} is not a general category such as L or Nd; script names are not supported")
    return ranges


@cache
def _category_runs() -> list[tuple[str, tuple[int, int]]]:
    runs = []
    start = 0
    for category, members in groupby(map(unicodedata.category, map(chr, range(sys.maxunicode + 1)))):
        end = start + len(list(members))
        runs.append((category, (start, end - 1)))
        start = end
    return runs
