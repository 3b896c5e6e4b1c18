"""Finding every fault of a model in one pass, for one graph or for many files."""
