"""Adding nodes to an ONNX graph."""
