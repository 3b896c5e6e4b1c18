"""Pictures of graphs.

A `Scene` holds one graph's nodes with their `Marks`. Its nodes are grouped into a tree, some groups are opened, and
what is then visible becomes a `Sheet` of boxes and arrows, which each output format writes in its own way.
"""

from graphtool.system.exports import public_names

__getattr__, __dir__, __all__ = public_names(__name__, __file__)
