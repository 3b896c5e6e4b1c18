"""Decompositions, solvers and contractions, on batches of matrices."""
