import pytest

from graphtool import UsageError
from graphtool.opdefs.registry import bundled_ops, find_op, release_ops, releases


def names(release):
    return {op.name for op in release_ops(release).op}


@pytest.mark.parametrize(
    ("op", "first", "last"),
    [
        ("MatMul", "tf1.15", "tf2.18"),
        ("Xlog1py", "tf2.4", "tf2.18"),
        ("Rpc", "tf1.15", "tf2.4"),
        ("ApproxTopK", "tf2.12", "tf2.18"),
    ],
)
def test_ops_come_and_go(op, first, last):
    expected = releases()[releases().index(first) : releases().index(last) + 1]
    assert [release for release in releases() if op in names(release)] == expected


def test_retired_ops_are_those_that_only_older_releases_have():
    current, retired = bundled_ops("current").keys(), bundled_ops("retired").keys()
    assert current.isdisjoint(retired)
    assert all(names(release) <= current | retired for release in releases())
    assert find_op("GatherTree").is_retired  # From tf.contrib, and so in no release's own list.


def test_an_unknown_release_names_the_bundled_ones():
    with pytest.raises(UsageError, match=r"'tf1.15', 'tf2.4', 'tf2.8', 'tf2.12', 'tf2.15'"):
        release_ops("tf2.5")
