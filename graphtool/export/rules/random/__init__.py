"""Rules for random numbers."""
