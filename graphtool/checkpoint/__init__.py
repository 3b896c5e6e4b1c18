"""Checkpoint files: finding, reading, writing, renaming, exporting and comparing them."""

from graphtool.system.exports import public_names

__getattr__, __dir__, __all__ = public_names(__name__, __file__)
