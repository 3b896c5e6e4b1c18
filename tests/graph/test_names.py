import pytest

from graphtool.graph.names import are_legal, is_legal


@pytest.mark.parametrize("name", ["a", ".a/b_c->1", "", "_a", "a b", "a\nb", "a\n", "\n", "é", "a:0"])
def test_many_names_are_judged_as_each_alone(name):
    for names in ([name], [name, "x"], ["x", name], ["x", name, "y"]):
        assert are_legal(names) == is_legal(name)
