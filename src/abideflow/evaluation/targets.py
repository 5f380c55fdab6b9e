"""How each kind of target is scored. A table of predictions shows its kind by its columns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from abideflow.config.targets import Kind, Target
from abideflow.evaluation import scores

LEAST_PER_CLASS = 5  # below this a subgroup's AUC is mostly noise


@dataclass(frozen=True)
class Scoring(ABC):
    target: Target

    overall: ClassVar[tuple[str, ...]]  # the metrics that a table of models shows
    second: ClassVar[str]  # models are also compared by this, after the target's `headline`
    by_subgroup: ClassVar[tuple[str, ...]]  # the metrics that are drawn for each site
    chance: ClassVar[float] = 0.5  # the headline of a guess
    too_few: ClassVar[str] = f"fewer than {LEAST_PER_CLASS} subjects in one group"

    @property
    def metrics(self) -> tuple[str, ...]:
        """The rows that `weighted` returns."""
        return self.overall

    @property
    def compared(self) -> tuple[str, str]:
        return self.target.headline, self.second

    def labels(self, rows: pd.DataFrame) -> np.ndarray:
        """The truth of these rows of predictions, as a cohort's `label`."""
        return rows[self.target.truth].to_numpy(self.target.label_type)

    def truth(self, labels: pd.Series) -> pd.Series:
        """The reverse of `labels`."""
        return labels

    def estimates(self, rows: pd.DataFrame) -> np.ndarray:
        """(rows, columns)."""
        return np.column_stack([rows[column].to_numpy(float) for column in self.target.estimates])

    def contrasts(self, labels: np.ndarray) -> np.ndarray:
        """(rows, columns): what each column of the estimates should rise with."""
        return labels[:, None].astype(float)

    def classes(self, labels: np.ndarray) -> np.ndarray:
        """People are resampled within these."""
        return np.asarray(self.target.class_of(labels), int)

    def counts(self, labels: np.ndarray) -> dict[str, int]:
        return {"subjects": len(labels)}

    def is_small(self, labels: np.ndarray) -> bool:
        """Whether these people have `too_few` for an interval."""
        sizes = np.unique(labels, return_counts=True)[1]
        return bool(len(sizes) < 2 or sizes.min() < LEAST_PER_CLASS)

    def pairing(self, labels: np.ndarray, estimates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two (people, columns) arrays whose summed product rises with the headline as labels are exchanged.

        `estimates` is (repeats, people, columns). With the class sizes fixed, AUC rises with a class's ranks.
        """
        ranks = [pd.DataFrame(repeat).rank(pct=True).to_numpy() for repeat in estimates]
        return self.contrasts(labels), np.nanmean(ranks, axis=0)

    @abstractmethod
    def weighted(self, labels: np.ndarray, estimates: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """`metrics` by draws, where person i counts `weights[i, draw]` times."""


class TwoGroupScoring(Scoring):
    overall = scores.TWO_GROUP_METRICS
    second = "accuracy"
    by_subgroup = ("auc", "sensitivity", "specificity")

    def counts(self, labels: np.ndarray) -> dict[str, int]:
        return super().counts(labels) | {"positives": int(labels.sum())}

    def weighted(self, labels: np.ndarray, estimates: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return scores.two_group_scores(labels, estimates[:, 0], weights)


class SeveralGroupScoring(Scoring):
    overall = scores.SEVERAL_GROUP_METRICS
    second = "balanced_accuracy"
    by_subgroup = ("auc", "balanced_accuracy")

    @property
    def metrics(self) -> tuple[str, ...]:
        own = (f"{metric}_of_{group}" for metric in ("auc", "sensitivity") for group in self.target.groups)
        return (*self.overall, *own)

    def labels(self, rows: pd.DataFrame) -> np.ndarray:
        return pd.Index(self.target.groups).get_indexer(rows[self.target.truth])

    def truth(self, labels: pd.Series) -> pd.Series:
        return labels.map(dict(enumerate(self.target.groups)))

    def contrasts(self, labels: np.ndarray) -> np.ndarray:
        return np.eye(len(self.target.groups))[labels.astype(int)]

    def counts(self, labels: np.ndarray) -> dict[str, int]:
        own = {
            f"subjects_of_{group}": int((labels == at).sum()) for at, group in enumerate(self.target.groups)
        }
        return super().counts(labels) | own

    def pairing(self, labels: np.ndarray, estimates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each group's AUC has an equal say, however small the group."""
        members, ranks = super().pairing(labels, estimates)
        return members / members.var(axis=0).clip(1e-9), ranks

    def weighted(self, labels: np.ndarray, estimates: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return scores.several_group_scores(labels, estimates, weights)


class NumberScoring(Scoring):
    overall = scores.NUMBER_METRICS
    second = "mae"
    by_subgroup = ("r", "mae")
    chance = 0.0
    too_few = f"fewer than {2 * LEAST_PER_CLASS} subjects"

    def is_small(self, labels: np.ndarray) -> bool:
        return len(labels) < 2 * LEAST_PER_CLASS

    def pairing(self, labels: np.ndarray, estimates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _standard(self.contrasts(labels)), np.nanmean([*map(_standard, estimates)], axis=0)

    def weighted(self, labels: np.ndarray, estimates: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return scores.number_scores(labels, estimates[:, 0], weights)


def _standard(values: np.ndarray) -> np.ndarray:
    known = values[~np.isnan(values)]
    return (values - known.mean()) / (known.std() or 1.0)


SCORINGS: dict[Kind, type[Scoring]] = {
    "two_groups": TwoGroupScoring,
    "several_groups": SeveralGroupScoring,
    "number": NumberScoring,
}


def scoring_for(target: Target) -> Scoring:
    return SCORINGS[target.kind](target)


def scoring_of(predictions: pd.DataFrame) -> Scoring:
    return scoring_for(Target.of_predictions(predictions.columns))
