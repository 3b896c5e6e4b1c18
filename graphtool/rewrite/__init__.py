"""Rewrites: each takes a graph and gives one that is smaller, simpler or fit for another runtime."""

from graphtool.system.exports import public_names

__getattr__, __dir__, __all__ = public_names(__name__, __file__)
