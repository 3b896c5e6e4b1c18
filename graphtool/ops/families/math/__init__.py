"""Element-wise arithmetic, comparisons, casts, ranges and matrix products."""
