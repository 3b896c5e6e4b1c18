"""The toolkit for TensorFlow graph files that needs no TensorFlow.

The public API is what `__init__.pyi` lists. Each name is imported on first use, which keeps start-up short.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
