"""Edits that add to a graph: importing another, and copying part of it with swaps."""

from graphtool.system.exports import public_names

__getattr__, __dir__, __all__ = public_names(__name__, __file__)
