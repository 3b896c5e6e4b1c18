"""Tracked objects: modules and containers whose variables are saved in checkpoints and SavedModels."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
