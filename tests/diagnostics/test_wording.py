import pickle

import pytest

from graphtool.diagnostics import GraphError, Location, OpError, closest, listing, printable, wording

NAMES = ["head/logits", "head/bias", "input", "conv1/Relu", *(f"block_{index}/add" for index in range(1000))]


@pytest.mark.parametrize(
    ("name", "guess"), [("logits", ["head/logits"]), ("inptu", ["input"]), ("CONV1/relu", ["conv1/Relu"]), ("zzz", [])]
)
def test_closest(name, guess):
    assert closest(name, NAMES) == guess


def test_listing_counts_what_it_leaves_out():
    assert listing("abcd", 2) == "'a', 'b' and 2 more"


def test_control_characters_are_spelt_out():
    assert printable("é\x1b[31m\n\u202e") == r"é\x1b[31m\n\u202e"


def test_an_error_gains_its_location_and_crosses_processes():
    error = OpError("no good", hint="mend it").at(Location("n", "Neg")).at(Location("other", file="g.pbtxt", line=3))
    copy = pickle.loads(pickle.dumps(error))
    assert isinstance(copy, GraphError)
    assert str(copy) == "g.pbtxt:3: node 'n' (Neg): no good\n  hint: mend it"


def test_a_limit_keeps_its_count_between_blocks_and_ends_with_them():
    limit, hints = wording.GuessLimit(), []
    for _ in range(wording.MOST_GUESSES + 2):
        with limit:
            hints.append(wording.did_you_mean("conv", ["conv1"]))
    assert hints == ["did you mean 'conv1'?"] * wording.MOST_GUESSES + [None, None]
    assert wording.did_you_mean("conv", ["conv1"]) == hints[0]
