"""The test that calibrates an export, and that its card reports: on sites that the model had not seen, if possible."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from abideflow.config.targets import Target
from abideflow.data.targets import coding_of
from abideflow.errors import InputError
from abideflow.evaluation.splits import cross_validation, lay_out
from abideflow.evaluation.targets import scoring_for
from abideflow.models.base import VALIDATION_FRACTION
from abideflow.models.export.calibration import Calibration, Interval, calibrate, has_signal

FOLDS, FEWEST_SITES = 5, 3
# Without a site that is larger than this share, too few are left to learn from.
LARGEST_SITE = 0.8


def trial_split(cohort: pd.DataFrame, target: Target, seed: int) -> tuple[pd.DataFrame, pd.DataFrame, bool]:
    """The split and the answers of at most FOLDS folds, and whether each tests whole sites."""
    shares = cohort.site.value_counts(normalize=True)
    if len(shares) >= FEWEST_SITES and shares.max() <= LARGEST_SITE:
        folds = GroupKFold(min(FOLDS, len(shares))).split(cohort, groups=cohort.site)
        tests = [cohort.iloc[tested] for _, tested in folds]
        try:
            return *lay_out(cohort, tests, VALIDATION_FRACTION, seed, target=target), True
        except InputError:  # one fold's sites hold all of a group
            pass
    tests = [test for test in cross_validation(cohort, FOLDS, seed, target) if len(test)]
    return *lay_out(cohort, tests, VALIDATION_FRACTION, seed, target=target), False


@dataclass(frozen=True)
class Trial:
    predictions: pd.DataFrame  # as in predictions.tsv
    target: Target
    by_site: bool

    @cached_property
    def scores(self) -> np.ndarray:
        return coding_of(self.target).unlink(scoring_for(self.target).estimates(self.predictions))

    @cached_property
    def labels(self) -> np.ndarray:
        return scoring_for(self.target).labels(self.predictions)

    @cached_property
    def signal(self) -> bool:
        contrasts = scoring_for(self.target).contrasts(self.labels)
        return has_signal(self.scores, contrasts, self.predictions.site.to_numpy(str))

    def calibration(self) -> Calibration | Interval:
        return calibrate(self.scores, self.labels, self.target, self.signal)

    def answers(self, groups: list[str]) -> pd.DataFrame:
        """Each person's, by a calibration and a band that were set without their fold, so that neither flatters."""
        parts = []
        for own in self.predictions.groupby("fold").indices.values():
            scores, labels = (np.delete(each, own, axis=0) for each in (self.scores, self.labels))
            calibration = calibrate(scores, labels, self.target, self.signal)
            parts.append(calibration.answers(self.scores[own], self.target, groups).set_axis(own))
        return pd.concat(parts).sort_index().assign(site=self.predictions.site.to_numpy(), label=self.labels)
