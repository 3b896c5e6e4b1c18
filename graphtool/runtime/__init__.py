"""The executor: `session` compiles a request once into a flat plan of NumPy kernels, and runs it."""

from graphtool.system.exports import public_names

__getattr__, __dir__, __all__ = public_names(__name__, __file__)
