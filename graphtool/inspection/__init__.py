"""Describing a graph, valid or not, as plain data that JSON can hold."""
