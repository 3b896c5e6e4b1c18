"""Device strings, such as "/job:worker/replica:0/task:1/device:GPU:0"."""

import re
from functools import lru_cache
from typing import NamedTuple

_PART = re.compile(
    r"job:(?P<job>[A-Za-z][\w-]*|\*)|replica:(?P<replica>\d+|\*)|task:(?P<task>\d+|\*)"
    r"|(?:device:(?P<type>[A-Za-z]\w*|\*)|(?P<short>(?i:cpu|gpu))(?=:))(?::(?P<index>\d+|\*))?",
    re.ASCII,
)


class Device(NamedTuple):
    """The parts of a device string; None is a part that it leaves open."""

    job: str | None = None
    replica: str | None = None
    task: str | None = None
    type: str | None = None
    number: str | None = None

    def __str__(self) -> str:
        place = "".join(f"/{key}:{value}" for key, value in zip(("job", "replica", "task"), self) if value)
        return f"{place}/device:{self.type}:{self.number or '*'}" if self.type else place


@lru_cache(maxsize=1024)
def parse_device(text: str) -> Device | None:
    """Return the parts, or None if the text is no device string."""
    parts: dict[str, str] = {}
    for piece in filter(None, text.split("/")):
        match = _PART.fullmatch(piece)
        if match is None:
            return None
        parts |= {key: value for key, value in match.groupdict().items() if value not in (None, "*")}
    kind = parts.get("type") or parts.get("short", "").upper() or None
    return Device(parts.get("job"), parts.get("replica"), parts.get("task"), kind, parts.get("index"))


@lru_cache(maxsize=1024)
def normalize_device(text: str) -> str:
    """Return "/device:CPU:0" for "/cpu:0". A malformed string stays as it is."""
    device = parse_device(text)
    return text if device is None else str(device)
