"""The ONNX rule of each op, by family. Run `python -m tools.index_ops` after adding one.

A rule is written like a kernel (see `graphtool.ops.registry`), but takes the `Translator` first, and `Tensor`s in place
of arrays. Its results are cast to the declared dtypes, and get the shapes that inference knows. It is not called if
inference knows all their values. It may give None for an output that ONNX lacks, which is refused only if it is read.
What no output needs is removed, so a rule may compute all its outputs.

    @onnx_rule("Rsqrt")
    def rsqrt(b: Translator, x: Tensor) -> Tensor:
        return b.op("Reciprocal", b.op("Sqrt", x))

A rule is exact or raises `Refusal`: for every input on which TensorFlow gives a result, ONNX Runtime must give the same
up to rounding. That includes empty tensors, negative operands, ties and sizes that are only known at run time. Where
TensorFlow fails on a value, such as an index that is out of range, the model should fail too; a rule that lets such an
error pass calls `b.skips_check`.

A fusion, in `graphtool.export.fusions`, translates several nodes as one, and is tried before the rule of its last node.
"""
