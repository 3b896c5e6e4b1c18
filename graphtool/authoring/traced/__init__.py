"""Python functions, traced into graphs."""
