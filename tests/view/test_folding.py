import random

import networkx
import pytest

from graphtool import Graph, draw
from graphtool.view import thinning
from graphtool.view.folding import USUAL_MOST_BOXES
from graphtool.view.grouping import Group, items_of
from tests.builders import add, placeholder
from tests.view.pictures import arrows, boxes, chain, has_cycle, lines, network


def shown_nodes(picture):
    items = [item for box in picture._sheet.boxes for item in items_of(box.subject)]
    return sorted(each.node.name for item in items for each in (item, *item.operands))


def test_like_scopes_fold_alike():
    picture = draw(network(30))
    assert list(boxes(picture)) == ["x", *(f"layer{index}" for index in range(30))]
    assert lines(picture, "layer3") == ["layer3/", "4 nodes", "MatMul, Neg", "36 FLOPs, 16 parameters"]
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
    assert list(boxes(picture))[:3] == ["n0", "n5000", "n1 … n100"]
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
        picture = draw(graph, max_boxes=most, faults=False, stored=True)
        assert shown_nodes(picture) == sorted(names)
        assert len(picture._sheet.boxes) <= (most or USUAL_MOST_BOXES)
        assert not has_cycle(picture)


@pytest.mark.parametrize("seed", range(12))
def test_no_group_at_any_depth_has_a_cycle_among_its_members(seed):
    chance = random.Random(seed)
    graph = Graph()
    names = [placeholder(graph, "x", (2,)).name]
    for index in range(400):
        scope = chance.choice([f"s{index // 9}/", f"s{index // 9}/", "wide/", f"pool{index % 3}_{index}_a", "n"])
        names.append(add(graph, graph.unique_name(f"{scope}n"), "AddV2", *chance.choices(names[-6:], k=2)).name)
    earlier = graph.clone()
    graph.remove_nodes([node for node in graph if not graph.readers(node)])
    groups = [draw(graph, against=earlier if seed % 2 else None, faults=False)._root]
    for group in groups:
        owner = {item: member for member in group.members for item in items_of(member)}
        edges = ((owner.get(link.source), member) for item, member in owner.items() for link in item.inputs)
        assert networkx.is_directed_acyclic_graph(networkx.DiGraph((a, b) for a, b in edges if a not in (None, b)))
        groups += [member for member in group.members if isinstance(member, Group)]
    assert len(groups) > 10


def test_layers_that_are_named_alike_but_lie_apart_make_no_family():
    graph = network(90, lambda index: f"pool2d_{index}_a" if index % 3 == 2 else f"conv{index // 3}_{index}_a")
    picture = draw(graph, max_boxes=40)
    assert not has_cycle(picture)
    assert "pool2d_*" not in boxes(picture)


def test_a_layer_of_many_loose_ops_stays_one_box_among_other_layers():
    graph = network(12)
    last = "layer11/Relu"
    for index in range(100):
        last = add(graph, f"spectrum/n{index}", "Neg", last).name
    assert lines(draw(graph), "spectrum")[:2] == ["spectrum/", "100 nodes"]


def test_frames_nest_only_while_a_picture_has_few_boxes():
    def frames(blocks):
        graph = network(2 * blocks, lambda index: f"block{index // 2}/unit{index % 2}")
        return len(draw(graph)._sheet.frames)

    assert (frames(6), frames(9)) == (18, 9)


def test_a_scope_that_is_left_and_entered_again_comes_in_parts():
    picture = draw(network(3, ["shared/a", "between", "shared/b"].__getitem__))
    assert [frame.title for frame in picture._sheet.frames] == ["shared/a (1 of 2)", "shared/b (2 of 2)", "between"]


def test_runs_end_where_the_branches_of_a_block_join():
    graph = Graph()
    last = placeholder(graph, "x", (2,)).name
    for block in range(20):
        ends = [last] * 3
        for branch in list(range(3)) * 4:
            ends[branch] = add(graph, graph.unique_name("Neg"), "Neg", ends[branch]).name
        last = add(graph, f"join{block}", "AddN", *ends, N=3).name
    runs = [name.partition(" … ")[2] for name in boxes(draw(graph)) if " … " in name]
    assert runs[:-1] == [f"join{block}" for block in range(19)]


def test_very_deep_scopes_need_no_deep_recursion():
    graph = Graph()
    for depth in range(1, 1500):
        add(graph, "/".join("s" * depth), "NoOp")
    assert len(shown_nodes(draw(graph, expand="s", faults=False))) == 1499


def test_a_saver_stays_folded_and_owns_up_to_its_arrows():
    graph = network(20)
    for index in range(20):
        add(graph, f"save/copy{index}", "Identity", f"layer{index}/Relu")
    picture = draw(graph, stored=True)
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
