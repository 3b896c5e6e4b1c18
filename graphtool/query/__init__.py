"""Questions about the structure of a model, through its functions: paths, cuts and patterns."""

from graphtool.system.exports import public_names

__getattr__, __dir__, __all__ = public_names(__name__, __file__)
