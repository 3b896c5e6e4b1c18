"""How two models differ: in their graphs and weights, for their callers, and in their results."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
