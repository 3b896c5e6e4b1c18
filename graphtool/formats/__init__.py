"""Graph files in and out: GraphDef, MetaGraphDef and SavedModel, as binary, text or JSON."""
