"""Freezing: variables become constants, and training becomes inference."""
