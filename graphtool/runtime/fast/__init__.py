"""The fast paths of programs that run more than once. A program's first runs never import them.

`grouping` gathers steps into regions. A `Region` that meets the same input shapes twice takes a `Trace` of its plain
steps, fuses them (`layers`), and gives each tensor a fixed place in a `Workspace`. What is left is a
`Replay`: a list of calls without arguments, into NumPy (`numpy_actions`). With the `fast` extra, `onnx` comes first.
"""
