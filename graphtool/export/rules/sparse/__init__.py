"""Rules for sparse and ragged tensors, which are a few dense ones each."""
