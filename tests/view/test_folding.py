import random

import pytest

from graphtool import Graph, draw
from graphtool.view import thinning
from graphtool.view.folding import USUAL_MOST_BOXES
from graphtool.view.grouping import Group, items_of
from tests.builders import add, placeholder
from tests.view.pictures import arrows, boxes, chain, lines, network


def shown_nodes(picture):
    items = [item for box in picture._sheet.boxes for item in items_of(box.subject)]
    return sorted(each.node.name for item in items for each in (item, *item.operands))


def test_like_scopes_fold_alike():
    picture = draw(network(30))
    assert list(boxes(picture)) == ["x", *(f"layer{index}" for index in range(30))]
    assert lines(picture, "layer3") == ["layer3/", "4 nodes", "MatMul, Neg"]
    assert arrows(picture)["layer3", "layer4"].label == "float32[?,4]"
    assert picture.notes == ["120 nodes folded into 30 groups"]


def test_scopes_open_on_request():
    assert [frame.title for frame in draw(network(30), expand="layer7")._sheet.frames] == ["layer7"]
    assert len(draw(network(30), max_boxes=100)._sheet.frames) == 30


def test_numbered_names_form_families():
    graph = network(300, lambda index: f"stage{index // 100}_unit{index % 100}_dense")
    assert list(boxes(draw(graph)))[:2] == ["x", "stage0_unit0_dense … stage0_unit9_dense"]
    assert list(boxes(draw(network(900, lambda index: f"stage{index // 30}_unit{index}"))))[1] == "stage0_*"


def test_a_flat_graph_is_whole_while_it_fits_and_then_folds_into_runs():
    assert len(boxes(draw(chain(150)))) == 150
    picture = draw(chain(5001))
    assert list(boxes(picture))[:2] == ["n0", "n1 … n100"]
    assert len(arrows(picture)) == len(boxes(picture)) - 1


@pytest.mark.parametrize("seed", range(12))
def test_every_node_is_in_exactly_one_of_few_boxes(seed):
    chance = random.Random(seed)
    graph = Graph()
    names = [placeholder(graph, "x", (2,)).name]
    for _ in range(chance.choice([30, 300, 1500])):
        parts = [chance.choice(["a", "save", f"b{chance.randrange(9)}_c{chance.randrange(60)}_d"]) for _ in range(4)]
        name = graph.unique_name("/".join(parts[: chance.randint(1, 4)]))
        names.append(add(graph, name, "AddV2", names[-1], chance.choice(names)).name)
    for most in (None, 40):
        picture = draw(graph, max_boxes=most, faults=False)
        assert shown_nodes(picture) == sorted(names)
        assert len(picture._sheet.boxes) <= (most or USUAL_MOST_BOXES)


def test_very_deep_scopes_need_no_deep_recursion():
    graph = Graph()
    for depth in range(1, 1500):
        add(graph, "/".join("s" * depth), "NoOp")
    assert len(shown_nodes(draw(graph, expand="s", faults=False))) == 1499


def test_a_saver_stays_folded_and_owns_up_to_its_arrows():
    graph = network(20)
    for index in range(20):
        add(graph, f"save/copy{index}", "Identity", f"layer{index}/Relu")
    picture = draw(graph)
    assert isinstance(boxes(picture)["save"].subject, Group)
    assert lines(picture, "save")[-1] == "20 arrows not drawn"
    assert "20 arrows left out for legibility" in picture.notes
    assert not any("save" in ends for ends in arrows(picture))


def test_a_wide_sum_keeps_its_arrows():
    graph = Graph()
    terms = [placeholder(graph, f"x{index}", ()).name for index in range(35)]
    add(graph, "total", "AddN", *terms, N=35)
    assert len(arrows(draw(graph))) == 35


def test_the_longest_arrows_go_when_there_are_too_many(monkeypatch):
    graph = chain(50)
    add(graph, "near", "AddV2", "n49", "n47")
    add(graph, "far", "AddV2", "near", "n0")
    assert ("n0", "far") in arrows(draw(graph))
    monkeypatch.setattr(thinning, "_MOST_ROWS_PASSED", 10)
    picture = draw(graph)
    assert ("n47", "near") in arrows(picture)
    assert ("n0", "far") not in arrows(picture)
    assert "1 arrow not drawn" in lines(picture, "far")
