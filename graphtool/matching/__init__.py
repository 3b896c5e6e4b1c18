"""Patterns of nodes, and the one matcher that queries, checks and rewrites find them with."""

from graphtool.system.exports import public_names

__getattr__, __dir__, __all__ = public_names(__name__, __file__)
