"""The toolkit for TensorFlow graph files that needs no TensorFlow.

The public API is what `__init__.pyi` lists. Each name is imported on first use, which keeps start-up short.
"""

from graphtool.system.exports import public_names

__getattr__, __dir__, __all__ = public_names(__name__, __file__)
