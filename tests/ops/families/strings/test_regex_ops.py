import numpy as np
import pytest

from graphtool.diagnostics import OpError
from graphtool.ops.families.strings.regex_ops import static_full_match


def matches(pattern, text):
    return static_full_match(np.array([text.encode()], object), pattern=pattern).item()


def test_a_refusal_gives_the_cause_and_logs_nothing(capfd):
    with pytest.raises(OpError, match="invalid character class"):
        matches("[[:nope:]]", "a")
    assert capfd.readouterr().err == ""


def test_scripts_are_known():
    assert matches(r"\p{Greek}+", "λέξη")
    assert not matches(r"\p{Greek}+", "word")


def test_a_pattern_that_would_backtrack_for_ever_is_answered():
    assert not matches("(a+)+b", "a" * 200)
