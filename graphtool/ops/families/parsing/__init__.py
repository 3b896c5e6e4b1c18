"""Ops that read tensors out of serialized records."""
