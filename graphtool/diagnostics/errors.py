"""The exceptions that the library raises on purpose."""

from collections.abc import Iterable
from typing import Any, Self

from graphtool.diagnostics.findings import Diagnostic, Location, with_aliases


class GraphToolError(Exception):
    """An operation was refused or failed. `diagnostics` holds each cause."""

    def __init__(self, code: str, message: str, location: Location | None = None, hint: str | None = None) -> None:
        finding = with_aliases(Diagnostic(code, message, location or Location(), hint))
        super().__init__(finding.message)
        self.diagnostics: tuple[Diagnostic, ...] = (finding,)

    @classmethod
    def of(cls, diagnostics: Iterable[Diagnostic]) -> Self:
        """Return an error that carries several findings, at least one."""
        error = cls.__new__(cls)
        error.diagnostics = tuple(map(with_aliases, diagnostics))
        error.args = (error.diagnostics[0].message,)
        return error

    @property
    def code(self) -> str:
        """The code of the first finding."""
        return self.diagnostics[0].code

    def at(self, location: Location) -> Self:
        """Fill in the unknown parts of each finding's location, and return this error."""
        self.diagnostics = tuple(diagnostic.at(location) for diagnostic in self.diagnostics)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of, (self.diagnostics,)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class GraphError(GraphToolError, ValueError):
    """The graph, a name in it, a feed or a check is at fault. It is a ValueError, as in TensorFlow."""


class FileError(GraphToolError):
    """A file is missing, cannot be read or written, or is not what it should be."""


class UsageError(GraphToolError, ValueError):
    """The request makes no sense whatever the graph, or needs an extra that is not installed."""


class OpError(GraphError):
    """A kernel or shape rule rejects its inputs. Whoever called it adds the node."""

    def __init__(self, message: str, *, hint: str | None = None, code: str = "op-failed") -> None:
        super().__init__(code, message, hint=hint)
