"""Raising v1 control flow to If, Case and While, and TensorArrays to tensor lists."""
