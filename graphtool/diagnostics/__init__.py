"""Findings as data, the one exception family that carries them, and the phrases that messages share."""

from graphtool.diagnostics.catalog import explain
from graphtool.diagnostics.errors import FileError, GraphError, GraphToolError, OpError, UsageError
from graphtool.diagnostics.findings import Diagnostic, Location, Severity
from graphtool.diagnostics.findings import loss as loss
from graphtool.diagnostics.wording import GuessLimit as GuessLimit
from graphtool.diagnostics.wording import byte_size, did_you_mean, listing, plural, printable
from graphtool.diagnostics.wording import closest as closest

# The public names. The others above serve the package's own modules.
__all__ = [
    "Diagnostic",
    "FileError",
    "GraphError",
    "GraphToolError",
    "Location",
    "OpError",
    "Severity",
    "UsageError",
    "byte_size",
    "did_you_mean",
    "explain",
    "listing",
    "plural",
    "printable",
]
