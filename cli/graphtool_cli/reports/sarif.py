"""SARIF 2.1.0, for code scanning."""

import hashlib
import json
import linecache
import os
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from graphtool.diagnostics import Diagnostic, Location, explain, printable
from graphtool_cli.reports.outcome import Outcome, described, in_repository


def render(outcome: Outcome) -> str:
    codes = sorted({finding.code for finding in outcome.findings})
    run = {
        "tool": {"driver": {"name": "graphtool", "version": version("graphtool-tf"), "rules": list(map(_rule, codes))}},
        "invocations": [{"executionSuccessful": outcome.exit_status != 2}],
        "columnKind": "unicodeCodePoints",
        "results": [
            _result(finding, codes.index(finding.code), alert)
            for finding, alert in zip(outcome.findings, _alert_keys(outcome.findings))
        ],
    }
    linecache.clearcache()
    return json.dumps({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})


def _rule(code: str) -> dict[str, Any]:
    cause, cure = explain(code) or (code, "See the finding's message.")
    return {
        "id": code,
        "shortDescription": {"text": cause},
        "fullDescription": {"text": f"{cause} {cure}"},
        "help": {"text": cure},
    }


def _alert_keys(findings: list[Diagnostic]) -> Iterator[str]:
    """Yield what GitHub tells alerts apart by. A node's alert outlives new line numbers, counts and wording."""
    seen: Counter[tuple[str | None, str]] = Counter()
    for finding in findings:
        where = finding.location
        digest = _digest((finding.code, where.function, where.node or finding.message))[:16]
        seen[where.file, digest] += 1
        yield f"{digest}:{seen[where.file, digest]}"


def _digest(parts: tuple[str | None, ...]) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _result(finding: Diagnostic, rule_index: int, alert: str) -> dict[str, Any]:
    # In SARIF's plain text, brackets could make a link and braces a placeholder.
    text = described(finding).replace("](", "\\](").replace("{", "{{").replace("}", "}}")
    identity = _digest((finding.code, finding.location.function, finding.location.node, finding.message))
    return {
        "ruleId": finding.code,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": {"text": text},
        "locations": [_location(finding.location)],
        "partialFingerprints": {"primaryLocationLineHash": alert, "graphtool/v1": identity},
    }


def _location(location: Location) -> dict[str, Any]:
    physical = {"artifactLocation": {"uri": _uri(location.file or "")}, "region": _region(location)}
    names = [printable(name) for name in (location.function, location.node) if name is not None]
    logical = {"logicalLocations": [{"name": names[-1], "fullyQualifiedName": "::".join(names)}]} if names else {}
    return {"physicalLocation": physical, **logical}


def _region(location: Location) -> dict[str, int]:
    """Code scanning wants all four bounds, so a finding in a binary file gets the point at which the file starts."""
    text = linecache.getline(location.file, location.line) if location.file and location.line else ""
    line = location.line or 1
    return {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": len(text.rstrip("\n")) + 1}


def _uri(file: str) -> str:
    path = in_repository(file)
    return path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
