"""Op signatures, attr values and their defaults."""
