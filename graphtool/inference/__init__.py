"""Dtypes, shapes and small constants of a graph's tensors, as a side table: the graph stores none."""
