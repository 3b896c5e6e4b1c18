"""Ops that move, repeat or pick elements without computing on them."""
