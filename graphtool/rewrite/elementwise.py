"""Ops that work element by element, and so care for no layout."""

UNARY = frozenset(
    """
    Abs Cast Ceil Cos Elu Erf Exp Floor Identity IsFinite IsInf IsNan LeakyRelu Log Log1p LogicalNot Neg OnesLike
    Reciprocal Relu Relu6 Round Rsqrt Selu Sigmoid Sign Sin Softplus Softsign Sqrt Square StopGradient Tanh ZerosLike
    """.split()  # noqa: SIM905
)
BINARY = frozenset(
    """
    Add AddV2 Div DivNoNan Equal Greater GreaterEqual Less LessEqual LogicalAnd LogicalOr Maximum Minimum Mul NotEqual
    Pow RealDiv SquaredDifference Sub
    """.split()  # noqa: SIM905
)
