"""Feeds: checking those that are given, and making up the others."""
