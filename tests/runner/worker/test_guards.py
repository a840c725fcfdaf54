"""Large nests of containers are put back like small ones."""

import copy

import numpy as np
import pytest

from runner.worker.values.guards import Guards


@pytest.mark.parametrize("nodes", [5, 500])
@pytest.mark.parametrize(
    "change",
    [
        "del graph[3][4]",
        "graph[3][4]['weight'] += 1",
        "graph[3][4]['weight'] = np.zeros(2)",
        "graph[3][4]['tags'][0].add(1)",
        "graph[3][4]['path'].reverse()",
        "graph[3][4]['bytes'][0] = 1",
        "graph.clear()",
    ],
)
def test_a_change_deep_in_a_graph_is_noticed_and_undone(nodes, change):
    edge = {"weight": 1, "tags": ({0},), "path": [1, 2], "bytes": bytearray(1)}
    graph = {node: {node + 1: copy.deepcopy(edge)} for node in range(nodes)}
    before, guards = copy.deepcopy(graph), Guards.of([("graph", graph)])
    assert not guards.narrowed()
    exec(change, {"graph": graph, "np": np})
    assert [(name, changed) for name, changed, _ in guards.outputs()] == [("graph", True)]
    guards.narrowed().restore()
    assert graph == before
