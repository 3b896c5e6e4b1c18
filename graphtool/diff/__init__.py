"""How two models differ: in their graphs and weights, for their callers, and in their results."""
