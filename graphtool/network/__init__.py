"""A model as a plain networkx MultiDiGraph, and back."""
