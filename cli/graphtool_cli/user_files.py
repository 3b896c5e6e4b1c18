"""The small files that options name."""

import json
from pathlib import Path
from typing import Any

from graphtool.diagnostics import FileError, Location


def file_bytes(path: str) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        raise FileError("cannot-read", f"cannot read: {error.strerror}", Location(file=path)) from None


def read_json_object(path: str, code: str, hint: str) -> dict[str, Any]:
    """Return the JSON object in a file.

    Raises FileError with this code and hint for other content, and for a key that has two values.
    """
    where = Location(file=path)

    def unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if key in members and members[key] != value:
                raise FileError(code, f"{key!r} is given twice, as {members[key]!r} and {value!r}", where)
            members[key] = value
        return members

    content = file_bytes(path)
    try:
        document = json.loads(content, object_pairs_hook=unambiguous)
    except FileError:
        raise
    except (ValueError, RecursionError) as error:
        raise FileError(code, f"it is not JSON: {error}", where, hint) from None
    if not isinstance(document, dict):
        raise FileError(code, "it is not a JSON object", where, hint)
    return document
