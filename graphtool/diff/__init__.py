"""How two models differ: in their graphs and weights, for their callers, and in their results."""

from graphtool.system.exports import public_names

__getattr__, __dir__, __all__ = public_names(__name__, __file__)
