"""Ops on strings: joining, splitting, matching, converting and hashing."""
