"""TensorFlow.js graph models, read as the TensorFlow graphs that compute the same."""
