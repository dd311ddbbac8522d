"""Labels for a graph that is cut again and again."""

import numpy as np

from imgsub.cuts import GraphFlow, graph_labels
from imgsub.cuts.edges import GraphEdges
from imgsub.cuts.expansion import Labels
from imgsub.runtime.checks import Floats


class Cutter:
    """Repeated cuts of one graph. Two labels reuse the flow; more start from the last labels."""

    def __init__(self, edges: GraphEdges) -> None:
        self.edges = edges
        self._flow: GraphFlow | None = None
        self._labels: Labels | None = None

    def __call__(self, costs: Floats) -> Labels:
        if costs.shape[1] == 2:
            unary = costs[:, 1] - costs[:, 0]
            self._flow = self._flow or GraphFlow(unary, self.edges)
            return self._flow.solve(unary).mask.astype(np.uint8)
        start = costs.argmin(axis=1)
        if self._labels is not None:
            is_allowed = np.isfinite(costs[np.arange(len(costs)), self._labels])
            start = np.where(is_allowed, self._labels, start)
        self._labels = graph_labels(costs, self.edges, start=start, max_sweeps=2).labels
        return self._labels
