"""Ops that combine or rank the elements along an axis, or within segments or bins."""
