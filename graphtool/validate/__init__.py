"""Finding every fault of a model in one pass, for one graph or for many files."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
