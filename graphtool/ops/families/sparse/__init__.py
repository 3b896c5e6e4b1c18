"""Ops on sparse tensors, on the sets that they hold, and on ragged tensors."""
