"""Finding every fault of a model in one pass, for one graph or for many files."""

from graphtool.system.exports import public_names

__getattr__, __dir__, __all__ = public_names(__name__, __file__)
