"""Rules for quantized tensors, and for floats that are rounded as if they were.

They use plain arithmetic. QuantizeLinear divides where TensorFlow multiplies and rounds halves otherwise, and ONNX
Runtime takes it and DequantizeLinear as leave to run the layers nearby in 8 bits too.
"""
