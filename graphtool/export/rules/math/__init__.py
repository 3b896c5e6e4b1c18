"""Rules for arithmetic, comparisons and products."""
