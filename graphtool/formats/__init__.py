"""Graph files in and out: GraphDef, MetaGraphDef and SavedModel, as binary, text or JSON."""

from graphtool.system.exports import public_names

__getattr__, __dir__, __all__ = public_names(__name__, __file__)
