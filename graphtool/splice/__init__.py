"""Edits that add to a graph: importing another, and copying part of it with swaps."""
