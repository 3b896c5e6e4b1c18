"""Kernels beside their shape rules, by family. `registry` says how they are written."""
