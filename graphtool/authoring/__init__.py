"""Building graphs from Python, and running ops at once outside any graph."""
