"""Checkpoint files: finding, reading, writing, renaming, exporting and comparing them."""
