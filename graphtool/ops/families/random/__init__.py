"""Random ops, on the Philox streams that TensorFlow's CPU kernels use."""
