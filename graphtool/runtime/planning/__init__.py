"""Compiling a request into a flat program of steps."""
