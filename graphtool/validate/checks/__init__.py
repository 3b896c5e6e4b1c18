"""The built-in checks, by what they look at."""
