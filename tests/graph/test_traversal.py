"""The graph's own two walks, held to networkx's answers on a network that is made from the GraphDef alone."""

import random

import networkx
import pytest

from graphtool.graph.names import free_name, split_name
from graphtool.graph.traversal import ancestors, descendants, illegal_cycles, nearest, reachable
from tests.random_graphs import RandomGraph


def network_of(graph):
    network = networkx.DiGraph()
    for node in graph.as_graph_def().node:
        network.add_node(graph[node.name])
        network.add_edges_from((graph[split_name(text)[0]], graph[node.name]) for text in node.input)
    return network


def without_back_edges(network):
    closing = [(a, b) for a, b in network.edges if (a.op, b.op) == ("NextIteration", "Merge")]
    return networkx.restricted_view(network, [], closing)


@pytest.mark.parametrize("seed", range(10))
def test_ancestors_come_in_topological_order(seed):
    graph, choose = RandomGraph(seed).graph, random.Random(seed)
    network = network_of(graph)
    for count in (1, 3, len(graph)):
        roots = choose.sample(list(graph), count)
        position = {node: index for index, node in enumerate(ancestors(roots))}
        assert position.keys() == set(roots).union(*(networkx.ancestors(network, root) for root in roots))
        assert all(position[a] < position[b] for a, b in without_back_edges(network).edges if b in position)


@pytest.mark.parametrize("seed", range(10))
def test_readers_and_cycles_stay_true_through_random_rewiring(seed):
    graph, choose = RandomGraph(seed).graph, random.Random(seed)
    view, nodes = graph.as_networkx(), list(graph)
    for _ in range(6):
        network = network_of(graph)
        assert all(set(graph.readers(node)) == set(network[node]) == set(view[node]) for node in nodes)
        start = choose.choice(nodes)
        assert descendants([start]).keys() == {start, *networkx.descendants(network, start)}
        forward = without_back_edges(network)
        groups = networkx.strongly_connected_components(forward)
        cycles = {frozenset(group) for group in groups if forward.subgraph(group).number_of_edges()}
        assert set(map(frozenset, illegal_cycles(list(ancestors(graph))))) == cycles
        graph.update_node(choose.choice(nodes), inputs=[], control_inputs=choose.sample(nodes, 2))


@pytest.mark.parametrize("seed", range(10))
def test_walks_by_any_neighbours_find_what_networkx_does_nearest_first(seed):
    network = networkx.gnp_random_graph(40, 0.06, seed, directed=True)
    distances = networkx.multi_source_dijkstra_path_length(network, {0, 1})
    assert [distances[each] for each in reachable([0, 1], network.successors)] == sorted(distances.values())
    assert set(nearest([0, 1], network.successors, 2)) == {each for each in distances if distances[each] <= 2}
    inside = networkx.descendants(network.subgraph(range(30)), 0)
    assert set(reachable([0], network.successors, range(30))) == {0, *inside}


def test_a_reserved_name_is_only_given_to_who_wants_it():
    assert free_name("x", ["y"], reserved=["x"]) == "x"
    assert free_name("x", ["x"], ["x_1"], reserved=["x_2"]) == "x_3"
