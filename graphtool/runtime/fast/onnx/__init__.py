"""Handing repeated work to ONNX Runtime, with the `fast` extra.

`grouping` gathers the steps that may export. A `Region` runs them in NumPy until they have taken long enough, then has
`step_graph` make a graph of them, and the exporter an engine of that. It splits around the nodes that are refused.
"""
