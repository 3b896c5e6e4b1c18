"""Ops that quantize floats, pretend to, or compute on eight-bit tensors with a float range."""
