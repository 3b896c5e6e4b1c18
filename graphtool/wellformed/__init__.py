"""What makes TensorFlow refuse to import a graph. Import, copy, the executor and `validate` share these checks."""
