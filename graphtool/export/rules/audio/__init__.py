"""Rules for the features of speech models."""
