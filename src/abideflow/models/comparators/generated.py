"""What FBNETGEN and RGTNet share: a graph generated from the series, and the penalties that shape it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from abideflow.config.models.comparators import GeneratedGraphSettings
from abideflow.data.series.censoring import unbroken
from abideflow.models.comparators.connectome import ConnectomeModel
from abideflow.models.comparators.losses import class_scatter, mixup
from abideflow.models.inputs.scans import Scans
from abideflow.models.training.cutting import cutter
from abideflow.models.training.neural import Feed

EMBEDDING = 8


def excerpts(lengths: np.ndarray, volumes: int, draw: np.random.Generator | int) -> np.ndarray:
    """Each scan's volumes from a random start, or in scoring from the first. A short scan repeats."""
    starts = 0 if isinstance(draw, int) else draw.integers((lengths - volumes).clip(0) + 1)[:, None]
    return (starts + np.arange(volumes)) % lengths[:, None]


class GraphLayer(nn.Module):
    """A node keeps its own features beside its neighbours': a generated graph starts out nearly uniform."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.linear = nn.Linear(before, after)
        self.finish = nn.Sequential(nn.LeakyReLU(0.2), nn.BatchNorm1d(after))

    def forward(self, nodes: Tensor, graph: Tensor) -> Tensor:
        nodes = self.linear(nodes)
        nodes = torch.baddbmm(nodes, graph, nodes, alpha=1 / graph.shape[-1])
        return self.finish(nodes.flatten(0, 1)).view(nodes.shape)


class GeneratedGraphNetwork(nn.Module):
    def __init__(self, generate: nn.Module, classify: nn.Module) -> None:
        super().__init__()
        self.generate, self.classify = generate, classify

    def forward(self, nodes: Tensor, series: Tensor) -> Tensor:
        return self.classify(nodes, self.generate(series))


class GeneratedGraphModel(GeneratedGraphSettings, ConnectomeModel):
    def feed(self, scans: Scans, device: torch.device) -> Feed:
        nodes = super().feed(scans, device)
        series = list(map(unbroken, scans.series(self.atlas), scans.censored, scans.names))
        cut, lengths = cutter(series, device), np.array([*map(len, series)])

        def batch(rows: np.ndarray, draw: np.random.Generator | int) -> tuple[Tensor, ...]:
            units = cut(rows, excerpts(lengths[rows], self.volumes, draw)[:, None])
            return *nodes(rows, draw), (units[:, 0].mT * self.volumes**0.5).contiguous()

        return batch

    def loss(self, network: Any, inputs: tuple[Any, ...], labels: Tensor) -> Tensor:
        (nodes, series), labels = mixup(inputs, labels)
        graph = network.generate(series)
        within, between = class_scatter(graph, labels)
        penalty = self.group_weight * (within - between) + self.sparsity_weight * graph.float().mean()
        return self.error(network.classify(nodes, graph), labels) + penalty
