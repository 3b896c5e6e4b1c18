"""The syntax of node and tensor names. Nothing else splits "x:1"."""

import re
from collections.abc import Container, Sequence

CONTROL = -1  # The port of a control edge.

_LEGAL = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_./>-]*")
_LEGAL_LINES = re.compile(rf"(?:{_LEGAL.pattern}+\n)*+")
_PORT = re.compile(r"[0-9]{1,10}")
LEGAL_NAMES = "a name starts with a letter, a digit or '.', and goes on with those and '_', '/', '-' and '>'"


def is_legal(name: str) -> bool:
    return _LEGAL.fullmatch(name) is not None


def are_legal(names: Sequence[str]) -> bool:
    """Whether every name is legal. One match over all of them is far quicker than one for each."""
    text = "\n".join([*names, ""])
    return text.count("\n") == len(names) and _LEGAL_LINES.fullmatch(text) is not None


def split_name(text: str) -> tuple[str, int | None]:
    """Return the node name and port: CONTROL for "^x", 1 for "x:1", and None for "x"."""
    if text.startswith("^"):
        return text[1:], CONTROL
    name, colon, port = text.rpartition(":")
    return (name, int(port)) if colon and _PORT.fullmatch(port) else (text, None)


def short_name(text: str) -> str:
    """Return a first output's name as that of its node, and any other name as it is."""
    return text.removesuffix(":0")


def input_name(name: str, port: int) -> str:
    """Return an input as a NodeDef spells it."""
    return name if port == 0 else f"^{name}" if port == CONTROL else f"{name}:{port}"


def in_scope(scope: str, name: str) -> str:
    return f"{scope.removesuffix('/')}/{name}" if scope else name


def free_name(wanted: str, *taken: Container[str], reserved: Container[str] = ()) -> str:
    """Return a name if it is not taken, or else with the first suffix `_1`, `_2`, ... that is not `reserved` either."""
    name, suffix = wanted, 0
    while any(name in names for names in taken) or (suffix and name in reserved):
        suffix += 1
        name = f"{wanted}_{suffix}"
    return name
