"""Training scans that come from other cohorts than the one that the model is for, the lab's.

The column `borrowed_from` of their table names each one's cohort, and is empty for the lab's own.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from abideflow.connectivity.spectral import inverse_root, matrix_function
from abideflow.connectivity.static import unit_columns
from abideflow.data.targets import Coding
from abideflow.models.folds import fold_groups
from abideflow.models.inputs.scans import Scans

BORROWED_FROM = "borrowed_from"
# Where held-out scores choose a penalty, an epoch or a slope, all the borrowed people together count as at most this
# many of the lab's. The lab's few alone would choose by chance, and one vote each would drown them.
BORROWED_WORTH = 200
# Of a cohort's mean correlations, which a few short scans leave singular.
SHRINKAGE = 0.05


@dataclass(frozen=True)
class Part:
    """One cohort's scans among those of a fit."""

    rows: np.ndarray | slice
    say: float  # its share of the vote on a setting
    people: int = 0


@dataclass(frozen=True)
class Cohorts:
    parts: tuple[Part, ...] = (Part(slice(None), 1.0),)  # the lab's first

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        if BORROWED_FROM not in table or table[BORROWED_FROM].nunique() < 2:
            return cls()
        rows = [each for _, each in sorted(table.groupby(BORROWED_FROM).indices.items())]
        people = [len(set(fold_groups(table)[each])) for each in rows]
        votes = np.array(people, float)
        votes[1:] *= min(1, BORROWED_WORTH / votes[1:].sum())
        return cls(tuple(map(Part, rows, (votes / votes.sum()).tolist(), people)))

    @property
    def lab(self) -> Part:
        return self.parts[0]

    @property
    def borrowed(self) -> tuple[Part, ...]:
        return self.parts[1:]

    def vote(self, values: Iterable[np.ndarray]) -> np.ndarray:
        """The weighted mean of a value from each cohort."""
        return np.sum([part.say * each for part, each in zip(self.parts, values, strict=True)], axis=0)

    def indicators(self, scans: int) -> np.ndarray:
        """(scans, borrowed cohorts) of 0 and 1."""
        columns = np.zeros((scans, len(self.borrowed)))
        for column, part in zip(columns.T, self.borrowed, strict=True):
            column[part.rows] = 1
        return columns


ALONE = Cohorts()


def like_the_lab(
    scans: Scans, labels: np.ndarray, atlases: list[str], coding: Coding
) -> tuple[Scans, np.ndarray]:
    """For a model that has no reference point: each borrowed cohort is carried from its own to the lab's.

    Its series are whitened by its mean correlations and coloured by the lab's, so whatever a model derives from them
    moves alike. The lab's scans stay as they are. A number moves with the scans, from its mean to the lab's.
    """
    cohorts, labels = Cohorts.of(scans.table), labels.copy()
    if not (cohorts.borrowed and atlases):
        return scans, labels
    replaced: dict[str, dict[int, np.ndarray]] = {atlas: {} for atlas in atlases}
    lab, ours = scans.subset(cohorts.lab.rows), labels[cohorts.lab.rows]
    colours = {atlas: matrix_function(_mean(lab, atlas, np.ones(len(lab))), np.sqrt) for atlas in atlases}
    for part in cohorts.borrowed:
        own, theirs = scans.subset(part.rows), labels[part.rows]
        if coding.continuous:
            weights, labels[part.rows] = np.ones(len(own)), theirs + ours.mean() - theirs.mean()
        else:  # in the lab's mix of groups, or the difference between the groups would be taken for a scanner's
            weights = (np.bincount(ours) / np.bincount(theirs))[theirs]
        for atlas, colour in colours.items():
            carry = (inverse_root(_mean(own, atlas, weights)) @ colour).astype(np.float32)
            replaced[atlas] |= zip(np.arange(len(scans))[part.rows], _carried(own, atlas, carry), strict=True)
    return scans.replacing(replaced), labels


def _mean(scans: Scans, atlas: str, weights: np.ndarray) -> np.ndarray:
    mean = np.zeros((scans.regions(atlas),) * 2)
    for weight, matrix in zip(weights / weights.sum(), scans.matrices(atlas), strict=True):
        mean += weight * (1 - SHRINKAGE) * matrix
    np.fill_diagonal(mean, 1)
    return mean


def _carried(scans: Scans, atlas: str, carry: np.ndarray) -> Iterable[np.ndarray]:
    """An empty region stays empty, and the others keep their amplitude."""
    if scans.has_series(atlas):
        for series in scans.series(atlas):
            yield unit_columns(unit_columns(series) @ carry) * np.linalg.norm(series, axis=0)
        return
    for matrix in scans.matrices(atlas):
        moved = carry.T @ matrix @ carry
        scale = (matrix.diagonal() > 0) / np.sqrt(moved.diagonal().clip(1e-12))
        yield moved * np.outer(scale, scale)


def prior_ratios(table: pd.DataFrame, labels: np.ndarray) -> list[float]:
    """How much commoner each group is in the lab than in all that is trained on. Empty if nothing is borrowed."""
    cohorts = Cohorts.of(table)
    if not cohorts.borrowed:
        return []
    ours = labels[cohorts.lab.rows]
    return (np.bincount(ours) / len(ours) / (np.bincount(labels) / len(labels))).tolist()


def with_priors(probabilities: np.ndarray, ratios: list[float]) -> np.ndarray:
    """Bayes's rule: (scans, groups) probabilities for the lab's mix of groups."""
    return probabilities * ratios / (probabilities @ ratios)[:, None]
