"""The `graphtool` command: it parses options, calls the library and prints."""

import gc

# Imports and graphs are long-lived objects, up to millions of them. Frequent passes over them cost seconds.
GC_THRESHOLD = 200_000
RARE_GC_THRESHOLD = 20_000_000  # For a job that keeps nearly all that it makes.
gc.set_threshold(GC_THRESHOLD)
