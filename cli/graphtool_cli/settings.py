"""The `[tool.graphtool]` table of a project's pyproject.toml."""

import glob
import tomllib
from pathlib import Path
from typing import Any

from graphtool.diagnostics import Location, UsageError, did_you_mean, listing

_KINDS: dict[str, type] = {
    "allow-op": list,
    "baseline": str,
    "consumer-ops": str,
    "deny-op": list,
    "exclude": list,
    "format": str,
    "ignore": list,
    "jobs": int,
    "max-tensor-size": str,
    "ops": list,
    "per-path-ignores": dict,
    "run": bool,
    "strict": bool,
    "tags": str,
    "target": str,
}
_OTHER_SPELLINGS = {"allow-ops": "allow-op", "deny-ops": "deny-op", "per-file-ignores": "per-path-ignores"}
_DESCRIPTIONS = {
    list: "a list of strings",
    str: "a string",
    int: "a whole number",
    bool: "true or false",
    dict: "a table",
}


def find_settings(start: Path) -> dict[str, Any]:
    """Return the table of the nearest pyproject.toml that has one, in `start` or above it."""
    for folder in (start, *start.parents):
        path = folder / "pyproject.toml"
        if path.is_file() and (table := _table(path)) is not None:
            return _checked(table, path)
    return {}


def read_settings(path: Path) -> dict[str, Any]:
    """Return the table of one file, with paths made relative to it. Raises UsageError for any mistake in it."""
    table = _table(path)
    if table is None:
        raise _mistake(path, "it has no [tool.graphtool] table")
    return _checked(table, path)


def _mistake(path: Path, message: str, hint: str | None = None) -> UsageError:
    return UsageError("bad-setting", message, Location(file=str(path)), hint)


def _table(path: Path) -> dict[str, Any] | None:
    try:
        tools = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("tool")
    except (OSError, ValueError, RecursionError) as error:
        raise _mistake(path, f"cannot read the settings: {error}") from None
    table = tools.get("graphtool") if isinstance(tools, dict) else None
    if not isinstance(table, dict | None):
        raise _mistake(path, "tool.graphtool must be a table")
    return table


def _checked(table: dict[str, Any], path: Path) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for written, value in table.items():
        key = written.replace("_", "-")
        key = _OTHER_SPELLINGS.get(key, key)
        if key in ("plugin", "plugins"):
            raise _mistake(
                path, "a plugin cannot be a setting, since loading it runs its code", "give it with --plugin"
            )
        if key not in _KINDS:
            hint = did_you_mean(key, _KINDS) or f"the settings are {listing(_KINDS)}"
            raise _mistake(path, f"[tool.graphtool] has no setting {written!r}", hint)
        if key in settings:
            raise _mistake(path, f"the setting {key!r} is given twice")
        kind = _KINDS[key]
        if kind is list and isinstance(value, str):
            value = [value]
        items = value if isinstance(value, list) else []
        if not all(isinstance(item, str) for item in items) or type(value) is not kind:
            raise _mistake(path, f"the setting {written!r} must be {_DESCRIPTIONS[kind]}, not {value!r}")
        settings[key] = value
    if "consumer-ops" in settings:
        if "target" in settings:
            raise _mistake(path, "give either 'consumer-ops' or 'target', not both")
        settings["consumer-ops"] = str(path.parent / settings["consumer-ops"])
    if "baseline" in settings:
        settings["baseline"] = str(path.parent / settings["baseline"])
    if "per-path-ignores" in settings:
        settings["per-path-ignores"] = _path_ignores(settings["per-path-ignores"], path)
    if "ops" in settings:
        settings["ops"] = [str(path.parent / name) for name in settings["ops"]]
    return settings


def _path_ignores(table: dict[str, Any], path: Path) -> dict[str, list[str]]:
    ignores: dict[str, list[str]] = {}
    for pattern, value in table.items():
        codes = [value] if isinstance(value, str) else value
        if not isinstance(codes, list) or not all(isinstance(code, str) for code in codes):
            hint = 'put the path in quotes, as in "legacy/old.pb" = ["pinned-device"]'
            raise _mistake(path, f"the ignores for {pattern!r} must be a list of codes, not {value!r}", hint)
        anchored = Path(glob.escape(str(path.absolute().parent)), pattern.replace("\\", "/").lstrip("/"))
        ignores.setdefault(str(anchored), []).extend(codes)
    return ignores
