"""The graphs of NetworkX."""

from __future__ import annotations

from typing import Any

import networkx as nx

from .growth import LONGER, VALUE, Growth, Rank, Way, call
from .kind import Form
from .objects import Object


class Graph(Object):
    def form(self, value: Any) -> Form:
        edges = [(edge[:2], dict(edge[2])) for edge in value.edges(data=True)]
        if not value.is_directed():
            edges = [(frozenset(ends), data) for ends, data in edges]
        by_ends: dict[Any, list[Any]] = {}
        for ends, data in edges:
            by_ends.setdefault(ends, []).append(data)
        items = [(".nodes", dict(value.nodes(data=True))), (".edges", by_ends)]
        return Form(type(value).__name__, items=items)

    def growth(self, value: Any) -> Growth | None:
        if not value:
            return None
        copies = call(more_nodes)
        ways = {LONGER: Way(copies, ("nodes",)), "denser": Way(f"more_edges({copies})", ("nodes",))}
        other = "undirected" if value.is_directed() else "directed"
        changes = {other: f"{VALUE}.to_{other}()"}
        if not value.is_multigraph():
            changes["multigraph"] = f"as_multigraph({VALUE})"
        return Growth(Rank.TABLE, {"nodes": len(value)}, ways, changes, globals())


def more_nodes(graph: Any, size: int) -> Any:
    """Joins copies as a tree, so that it stays connected, acyclic or planar."""
    grown, nodes = graph.copy(), list(graph)
    step = 1 + max(map(abs, nodes)) if all(type(node) is int for node in nodes) else 0
    data = edge_data(graph)
    copies = [dict(zip(nodes, nodes))]
    for turn in range(1, size // len(nodes)):
        names = {node: node + turn * step if step else f"{node}/{turn}" for node in nodes}
        grown.add_nodes_from((names[node], own) for node, own in graph.nodes(data=True))
        grown.add_edges_from((names[u], names[v], own) for u, v, own in graph.edges(data=True))
        grown.add_edges_from([(copies[(turn - 1) // 2][nodes[-1]], names[nodes[0]], data)])
        copies.append(names)
    return grown


def more_edges(graph: Any) -> Any:
    """Four more for each node, from earlier nodes to later ones."""
    nodes, data = list(graph), edge_data(graph)
    ends = ((at, (at * k * 7919 + k) % len(nodes)) for at in range(len(nodes)) for k in range(1, 9))
    graph.add_edges_from((nodes[u], nodes[v], data) for u, v in ends if u < v)
    return graph


def edge_data(graph: Any) -> Any:
    return next((edge[2] for edge in graph.edges(data=True)), {})


def as_multigraph(graph: Any) -> Any:
    return (nx.MultiDiGraph if graph.is_directed() else nx.MultiGraph)(graph)
