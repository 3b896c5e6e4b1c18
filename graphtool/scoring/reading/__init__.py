"""Files of rows, read a few rows at a time as the values that a model wants."""
