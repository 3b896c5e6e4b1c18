"""Findings as data, and the one exception family that carries them."""

from graphtool.diagnostics.errors import FileError, GraphError, GraphToolError, OpError, UsageError
from graphtool.diagnostics.findings import Diagnostic, Location, Severity, loss
from graphtool.diagnostics.wording import GuessLimit, closest, did_you_mean, listing, plural, printable

__all__ = [
    "Diagnostic",
    "FileError",
    "GraphError",
    "GraphToolError",
    "GuessLimit",
    "Location",
    "OpError",
    "Severity",
    "UsageError",
    "closest",
    "did_you_mean",
    "listing",
    "loss",
    "plural",
    "printable",
]
