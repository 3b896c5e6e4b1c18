"""Whether two results or two checkpoints agree, and the repeatable steps on which models are compared."""

from graphtool.system.exports import public_names

__getattr__, __dir__, __all__ = public_names(__name__, __file__)
