"""A SavedModel's object graph: reading it, telling whether it is still true, and writing it."""
