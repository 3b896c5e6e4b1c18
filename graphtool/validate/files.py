"""Validating one file, whatever is in it: the answer is always a report."""

from __future__ import annotations

import os
from typing import NamedTuple

from graphtool import proto
from graphtool.diagnostics import Diagnostic, GraphError, GraphToolError, Location
from graphtool.formats.reading import load
from graphtool.graph.graph import Graph
from graphtool.system.unpacked import unpacking
from graphtool.validate.lines import with_lines
from graphtool.validate.path_ignores import PathIgnores, ignored_at
from graphtool.validate.plugins import Check
from graphtool.validate.policy import Policy
from graphtool.validate.validator import validate

STANDARD_INPUT = "-"


class Request(NamedTuple):
    """How to check each file. See `load` and `validate` for the parts."""

    policy: Policy = Policy()
    consumer_ops: proto.OpList | None = None
    run: bool = False
    tags: tuple[str, ...] | None = None
    checks: tuple[Check | str, ...] = ()
    path_ignores: PathIgnores = ()


class FileReport(NamedTuple):
    """The findings of one file. `was_checked` is false for one that is missing or is no graph."""

    path: str
    findings: tuple[Diagnostic, ...]
    was_checked: bool = True

    @property
    def label(self) -> str:
        """What a report calls the file."""
        return "standard input" if self.path == STANDARD_INPUT else self.path

    def renamed(self, path: str) -> FileReport:
        """Return the report as if the model had been named by another path."""

        def moved(finding: Diagnostic) -> Diagnostic:
            file = finding.location.file or ""
            if file == self.path or file.startswith(self.path + os.sep):
                file = path.rstrip(os.sep) + file.removeprefix(self.path)
            return finding._replace(location=finding.location._replace(file=file))

        return FileReport(path, tuple(map(moved, self.findings)), self.was_checked)


def validate_file(path: str, request: Request) -> FileReport:
    """Return the findings of a model, each with its file and, in a text graph, its line."""
    was_checked = False
    try:
        with unpacking():
            graph = load(path, request.tags)
            ignore = (*request.policy.ignore, *ignored_at(path, request.path_ignores))
            policy, consumer = request.policy._replace(ignore=ignore)._asdict(), request.consumer_ops
            found = validate(graph, consumer_ops=consumer, run=request.run, checks=request.checks, **policy)
            findings, was_checked = _placed(found, graph, path), True
    except GraphToolError as error:
        findings, was_checked = list(error.diagnostics), isinstance(error, GraphError)
    except MemoryError:
        findings = [Diagnostic("not-checked", "out of memory", hint="check it with fewer `jobs=`")]
    except Exception as error:  # A fault of ours must not cost a whole registry its report.
        hint = "this is a bug in graphtool; `graphtool.validate` in Python shows the traceback"
        findings = [Diagnostic("not-checked", f"the check failed with {type(error).__name__}: {error}", hint=hint)]
    report = FileReport(path, (), was_checked)
    return report._replace(findings=tuple(finding.at(Location(file=report.label)) for finding in findings))


def _placed(findings: list[Diagnostic], graph: Graph, path: str) -> list[Diagnostic]:
    """Point each finding at the file itself, not a SavedModel's folder, so that CI can annotate it."""
    origin = graph.origin
    if origin is None or origin.path is None or not findings:
        return findings
    file = os.path.join(path, os.path.relpath(origin.path, path)) if os.path.isdir(path) else path  # noqa: PTH112, PTH118
    return [finding.at(Location(file=file)) for finding in with_lines(findings, origin)]
