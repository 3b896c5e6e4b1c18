"""SARIF 2.1.0, for code scanning."""

import hashlib
import json
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from graphtool.diagnostics import Diagnostic, Location, printable
from graphtool.diagnostics.catalog import catalog
from graphtool_cli.reports.outcome import Outcome, described


def render(outcome: Outcome) -> str:
    codes = sorted({finding.code for finding in outcome.findings})
    run = {
        "tool": {"driver": {"name": "graphtool", "version": version("graphtool-tf"), "rules": list(map(_rule, codes))}},
        "invocations": [{"executionSuccessful": outcome.exit_status != 2}],
        "results": [_result(finding, codes.index(finding.code)) for finding in outcome.findings],
    }
    return json.dumps({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})


def _rule(code: str) -> dict[str, Any]:
    entry = catalog().get(code)
    if entry is None:
        return {"id": code}
    return {"id": code, "shortDescription": {"text": entry.cause}, "help": {"text": entry.cure}}


def _result(finding: Diagnostic, rule_index: int) -> dict[str, Any]:
    # In SARIF's plain text, brackets could make a link and braces a placeholder.
    text = described(finding).replace("](", "\\](").replace("{", "{{").replace("}", "}}")
    identity = ascii((finding.code, finding.location.function, finding.location.node, finding.message))
    return {
        "ruleId": finding.code,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": {"text": text},
        "locations": [_location(finding.location)],
        "partialFingerprints": {"graphtool/v1": hashlib.sha256(identity.encode()).hexdigest()},
    }


def _location(location: Location) -> dict[str, Any]:
    # Code scanning shows no result without a line, so a binary file gets its first.
    physical = {"artifactLocation": {"uri": _uri(location.file or "")}, "region": {"startLine": location.line or 1}}
    names = [printable(name) for name in (location.function, location.node) if name is not None]
    logical = {"logicalLocations": [{"name": names[-1], "fullyQualifiedName": "::".join(names)}]} if names else {}
    return {"physicalLocation": physical, **logical}


def _uri(file: str) -> str:
    path = Path(file)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
