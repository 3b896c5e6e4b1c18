"""One package per family. The registry imports each module in them when it looks for an op."""
