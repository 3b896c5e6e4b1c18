"""Dtypes, shapes, and TensorProto to and from NumPy."""
