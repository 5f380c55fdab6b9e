"""Cuts a batch's windows out of one atlas's series, where the network runs."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from abideflow.connectivity.windows import as_units, batch_units
from abideflow.models.training.device import to_device

# From scans, and their (scans, windows, size) volumes, to unit columns as `batch_units` gives them.
Cut = Callable[[np.ndarray, np.ndarray], Tensor]


def cutter(series: Sequence[np.ndarray], device: torch.device) -> Cut:
    if device.type != "cpu":
        return resident_cutter(series, device)
    return lambda rows, volumes: to_device(batch_units([series[row] for row in rows], volumes), device)


def resident_cutter(series: Sequence[np.ndarray], device: torch.device) -> Cut:
    """The device holds all series. Cut on the CPU, a batch would take many times longer than a GPU's step."""
    held = torch.from_numpy(np.concatenate(series)).to(device)
    firsts = np.cumsum([0, *map(len, series)])

    def cut(rows: np.ndarray, volumes: np.ndarray) -> Tensor:
        missing, anchors = volumes < 0, volumes.max(axis=-1, keepdims=True)
        places = np.concatenate([anchors, np.where(missing, anchors, volumes)], -1) + firsts[rows, None, None]
        taken = held[to_device(places, device)]
        with torch.autocast("cuda", enabled=False):
            return as_units(taken[:, :, 1:] - taken[:, :, :1], to_device(missing, device), torch)

    return cut
