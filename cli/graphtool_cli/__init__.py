"""The `graphtool` command: it parses options, calls the library and prints."""

import gc

# Imports and graphs are long-lived objects, up to millions of them. Frequent passes over them cost seconds.
GC_THRESHOLD = 200_000
gc.set_threshold(GC_THRESHOLD)
