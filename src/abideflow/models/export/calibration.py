"""From a model's scores to answers that hold, set on the scores of people whom it had not seen.

Scores are (people, columns): a logit, a centred log-probability for each of several groups, or a number.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax

from abideflow.config.targets import Target
from abideflow.data.targets import TINY
from abideflow.errors import unknown
from abideflow.models.rescaling import fit_sigmoid, fit_softmax

UNCERTAIN, UNSCORED = "uncertain", "unscored"
ACCURACY, COVERAGE = 0.8, 0.9
# However accurate a model is on the whole, it is not sure of a probability this near to one half.
LEAST_MARGIN = 0.1
NEVER = 1.0  # a margin that no probability reaches
# The accuracy of fewer people than this says little.
FEWEST_DECIDED, LEAST_SHARE_DECIDED = 20, 0.1
# One-sided 5%, where held-out scores vary √2 times as much as independent ones: their folds train on each other.
SIGNAL = 1.645 * 2**0.5


def has_signal(scores: np.ndarray, contrasts: np.ndarray, sites: np.ndarray) -> bool:
    """Whether the scores' ranks follow the truth within sites, by more than chance gives."""
    ranks, truth = (pd.DataFrame(each).rank() for each in (scores, contrasts))
    a, b = ((each - each.groupby(sites).transform("mean")).to_numpy() for each in (ranks, truth))
    freedom = (len(sites) - len(set(sites))) * max(scores.shape[1] - 1, 1)
    return bool(np.vdot(a, b) * freedom**0.5 > SIGNAL * np.linalg.norm(a) * np.linalg.norm(b))


@dataclass(frozen=True)
class Calibration:
    """For groups. Version 1 stored only the first three fields."""

    answer: ClassVar[str] = "decision"  # the column of `answers` that `predict` returns

    slope: float  # 0 where the held-out scores showed no signal
    offset: float | np.ndarray
    margin: float  # a decision needs a probability this far above one half
    shares: np.ndarray | None = None  # of each group in training
    means: np.ndarray | None = None  # (groups, columns): each group's held-out scores
    limits: np.ndarray | None = None  # the held-out scores' range, beyond which nothing is known

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray, signal: bool = True) -> Self:
        several = scores.shape[1] > 1
        members = np.eye(scores.shape[1] if several else 2)[labels]
        shares = members.mean(axis=0).clip(TINY)
        offset: float | np.ndarray
        if not signal:
            slope, offset = 0.0, np.log(shares) if several else float(np.log(shares[1] / shares[0]))
        elif several:
            centre = scores.mean(axis=0)
            slopes, offsets = fit_softmax((scores - centre).T[None], members.T[None])
            slope, offset = float(slopes[0]), offsets[0] - slopes[0] * centre
        else:
            slope, offset = fit_sigmoid(scores[:, 0], labels)
        means = members.T @ scores / members.sum(axis=0).clip(1)[:, None]
        fitted = cls(slope, offset, NEVER, shares, means, np.array([scores.min(axis=0), scores.max(axis=0)]))
        return replace(fitted, margin=fitted._narrowest(scores, labels, shares)) if signal else fitted

    def _narrowest(self, scores: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> float:
        """The least margin at which ACCURACY was reached, also if the groups had been of equal size.

        Where too few people are left to tell, the calibration must promise as much too.
        """
        probabilities = self.probabilities(scores)
        right, sureness = probabilities.argmax(axis=1) == labels, self._sureness(probabilities)
        for margin in np.arange(LEAST_MARGIN, 0.5, 0.01).round(2).tolist():
            decided = sureness >= margin
            enough = decided.sum() >= max(FEWEST_DECIDED, LEAST_SHARE_DECIDED * len(labels))
            if decided.any() and (enough or margin >= round(ACCURACY - 0.5, 2)):
                balanced = np.average(right[decided], weights=1 / shares[labels[decided]])
                if min(right[decided].mean(), balanced) >= ACCURACY:
                    return margin
                if not enough:
                    break
        return NEVER

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """(people, groups)."""
        outputs = self.slope * (scores if self.limits is None else scores.clip(*self.limits)) + self.offset
        if scores.shape[1] > 1:
            return softmax(outputs, axis=1)
        return np.hstack([1 - expit(outputs), expit(outputs)])

    def _sureness(self, probabilities: np.ndarray) -> np.ndarray:
        """How far the likeliest group is above one half, with the base rate and without it."""
        balanced = probabilities / (1 if self.shares is None else self.shares)
        balanced /= balanced.sum(axis=1, keepdims=True)
        return np.minimum(probabilities, balanced).max(axis=1) - 0.5

    def band(self) -> tuple[float, float]:
        """For two groups: the probabilities between which the decision is "uncertain"."""
        prior = 0 if self.shares is None else float(logit(self.shares[1]))
        edge = float(logit(min(0.5 + self.margin, 1)))
        return float(expit(min(prior, 0) - edge)), float(expit(max(prior, 0) + edge))

    def expected(self, given: np.ndarray, groups: list[str]) -> np.ndarray:
        """The scores of people of these groups, by name or label, were they scanned as the training cohort was."""
        assert self.means is not None
        places = {name: label for label, group in enumerate(groups) for name in (label, group)}
        for name in set(given.tolist()) - places.keys():
            raise unknown("group of the reference", name, groups)
        return self.means[[places[name] for name in given.tolist()]]

    def answers(self, scores: np.ndarray, target: Target, groups: list[str]) -> pd.DataFrame:
        probabilities = self.probabilities(scores)
        named = np.array(groups)[probabilities.argmax(axis=1)]
        decision = np.where(self._sureness(probabilities) >= self.margin, named, UNCERTAIN)
        table = pd.DataFrame(probabilities[:, -len(target.estimates) :], columns=target.estimates)
        return table.assign(decision=np.where(np.isnan(scores[:, 0]), UNSCORED, decision))


@dataclass(frozen=True)
class Interval:
    """For a number: a line from score to value, and the error that COVERAGE of held-out people stayed within."""

    answer: ClassVar[str] = "prediction"

    slope: float  # 0 where the held-out scores showed no signal
    offset: float
    error: float
    line: np.ndarray  # the other way: the slope and offset from value to score

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray, signal: bool = True) -> Self:
        score = scores[:, 0]
        covariance = float(np.mean((score - score.mean()) * labels))
        slope = max(covariance, 0) / (score.var() or 1.0) if signal else 0.0
        offset, reverse = labels.mean() - slope * score.mean(), covariance / (labels.var() or 1.0)
        errors = np.sort(np.abs(labels - slope * score - offset))
        # The rank of split conformal prediction.
        error = errors[min(int(np.ceil(COVERAGE * (len(errors) + 1))), len(errors)) - 1]
        line = np.array([reverse, score.mean() - reverse * labels.mean()])
        return cls(float(slope), float(offset), float(error), line)

    def expected(self, given: np.ndarray, groups: list[str]) -> np.ndarray:
        return np.polyval(self.line, given.astype(float))[:, None]

    def answers(self, scores: np.ndarray, target: Target, groups: list[str]) -> pd.DataFrame:
        value = self.slope * scores[:, 0] + self.offset
        return pd.DataFrame({"prediction": value, "low": value - self.error, "high": value + self.error})


def calibrate(scores: np.ndarray, labels: np.ndarray, target: Target, signal: bool) -> Calibration | Interval:
    return (Interval if target.continuous else Calibration).fit(scores, labels, signal)
