"""Ops that make, measure and rearrange tensors without computing on their elements."""
