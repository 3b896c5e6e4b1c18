"""Describing a graph, valid or not, as plain data that JSON can hold."""

from graphtool.system.exports import public_names

__getattr__, __dir__, __all__ = public_names(__name__, __file__)
