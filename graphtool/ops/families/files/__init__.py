"""Ops that read and write files. Every path goes through `context.allowed_path`."""
