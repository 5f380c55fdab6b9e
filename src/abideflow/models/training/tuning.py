"""Trains one network under each schedule of a grid, and lets the inner split keep one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn.model_selection import ParameterGrid
from torch import nn

from abideflow.models.training.loop import Progress, Schedule, snapshot


def best_of(
    fit: Callable[..., Progress],
    network: nn.Module,
    schedule: Schedule,
    grid: Mapping[Any, Sequence[float]],
    checkpoint: Path | None,
) -> tuple[Progress, list[dict[str, Any]]]:
    """Leave `network` at the trial with the least validation loss. All start from its present weights."""
    if not grid:
        return fit(schedule, checkpoint=checkpoint), []
    start, candidates, outcomes = snapshot(network), list(ParameterGrid(dict(grid))), []
    files = [checkpoint and checkpoint.with_suffix(f".{number}.pt") for number in range(len(candidates))]
    for changes, file in zip(candidates, files, strict=True):
        network.load_state_dict(start)
        outcomes.append((fit(replace(schedule, **changes), checkpoint=file), snapshot(network)))
    kept, weights = min(outcomes, key=lambda outcome: (outcome[0].diverged, outcome[0].best_loss))
    network.load_state_dict(weights)
    for file in filter(None, files):
        file.unlink(missing_ok=True)
    return kept, [
        changes
        | {"validation_loss": each.best_loss if each.best_epoch else None}
        | {"epochs": len(each.history), "kept": each is kept}
        for changes, (each, _) in zip(candidates, outcomes, strict=True)
    ]
