"""The run of windows that goes with a clip (Eqs. 2-4 and 9), computed from the series when it is needed."""

from collections.abc import Iterable, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from abideflow.connectivity.windows import place_windows
from abideflow.models.inputs.scans import Scans
from abideflow.models.training.cutting import Cut, cutter
from abideflow.models.training.device import to_device


class Run(NamedTuple):
    """The windows of a batch of clips."""

    # Each atlas's (clips, windows, volumes, regions) unit columns. Zeros fill up the windows of a longer TR,
    # which leaves their correlations as they are.
    units: list[Tensor]
    numbers: Tensor  # (windows,) each one's place in the clip
    present: Tensor  # (clips, windows), False past the end of a scan and where it is censored


class Segments:
    """Every scan's windows."""

    def __init__(self, scans: Scans, atlases: Sequence[str], length: float, step: float) -> None:
        self._series = [scans.series(atlas) for atlas in atlases]
        self.volumes = np.min([[len(scan) for scan in series] for series in self._series], axis=0)
        about = zip(self.volumes, scans.tr, scans.names, scans.censored, strict=True)
        self.windows = [place_windows(rows, tr, length, step, *rest) for rows, tr, *rest in about]
        self._size = max(windows.size for windows in self.windows)
        self._steps_in_window = ceil(length / step)
        self._cutters: dict[torch.device, list[Cut]] = {}

    def last_start(self, count: int) -> np.ndarray:
        """Each scan's last window at which a run of `count` can start. Only a scan with fewer is padded."""
        fitting = [np.count_nonzero(each.steps + count <= each.steps[-1] + 1) for each in self.windows]
        return np.maximum(np.array(fitting) - 1, 0)

    def read(self, rows: np.ndarray, firsts: np.ndarray, numbers: np.ndarray, device: torch.device) -> Run:
        """The windows that come `numbers` steps after each scan's window in `firsts`."""
        present = np.empty((len(rows), len(numbers)), bool)
        which = np.empty(present.shape, int)
        for place, (row, first) in enumerate(zip(rows, firsts, strict=True)):
            steps = self.windows[row].steps
            wanted = steps[first] + numbers
            which[place] = np.searchsorted(steps, wanted, "right") - 1
            present[place] = steps[which[place]] == wanted
        present[:, 0] = True  # No clip may be all padding, so the nearest earlier window stands in.
        return Run(self.units(rows, which, device), to_device(numbers, device), to_device(present, device))

    def units(self, rows: np.ndarray, which: Iterable[np.ndarray], device: torch.device) -> list[Tensor]:
        """`Run.units` of the windows that `which` names for each of these scans."""
        pairs = zip(rows, which, strict=True)
        volumes = np.stack([self.windows[row].window_rows(own, self._size) for row, own in pairs])
        if device not in self._cutters:
            self._cutters[device] = [cutter(series, device) for series in self._series]
        return [cut(rows, volumes) for cut in self._cutters[device]]

    def mean_windows(self) -> list[np.ndarray]:
        """Each atlas's mean matrix over windows that do not overlap. Every scan counts the same."""
        means = []
        for series in self._series:
            total = np.zeros((series[0].shape[1],) * 2)
            for scan, windows in zip(series, self.windows, strict=True):
                units = windows.units(scan, slice(None, None, self._steps_in_window))
                stacked = units.reshape(-1, scan.shape[1])
                total += stacked.T @ stacked / len(units)
            means.append((total / len(series)).astype(np.float32))
        return means
