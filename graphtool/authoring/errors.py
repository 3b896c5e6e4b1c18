"""The builder's refusals. Each is a GraphError, and also what TensorFlow raises in its place."""

from graphtool.diagnostics import GraphError


class BuildError(GraphError, TypeError):
    """An argument is of the wrong kind or dtype, or cannot be used here."""


class RemovedOpError(GraphError, NotImplementedError):
    """The graph's version no longer has the op."""
