"""Rewrites: each takes a graph and gives one that is smaller, simpler or fit for another runtime."""
