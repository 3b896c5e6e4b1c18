import pytest

from graphtool.diagnostics import OpError
from graphtool.ops.families.strings.re2_syntax import compile_re2


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("[[:nope:]]", "invalid character class"),
        (r"\p{Greek}", "script names are not supported"),
        ("(?=a)", "no look-around"),
        ("(" * 5000 + ")" * 5000, "too large"),
    ],
    ids=["class", "script", "look-ahead", "deep"],
)
def test_a_refusal_gives_the_cause(pattern, cause):
    with pytest.raises(OpError, match=cause):
        compile_re2(pattern)
