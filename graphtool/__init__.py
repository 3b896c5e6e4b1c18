"""The toolkit for TensorFlow graph files that needs no TensorFlow."""
