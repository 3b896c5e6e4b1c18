"""Ops that watch a run: assertions, printing and summaries."""
