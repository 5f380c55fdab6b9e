"""What is left of each model's score once the confounds are accounted for. The scoring job imports this."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import erfc, nan
from typing import Self

import numpy as np
import pandas as pd

from abideflow.data.confounds import Encoding, confounds_of, people_of
from abideflow.evaluation.chance.permutation import FOLD_INFLATION, holm
from abideflow.evaluation.metrics import RUN, interval, resampled_headline, scored
from abideflow.evaluation.protocols import PROTOCOLS
from abideflow.evaluation.targets import scoring_of

# With fewer people to spare beyond the confounds' terms, nothing is left to judge.
FEWEST_TO_SPARE = 5


@dataclass(frozen=True)
class Confounds:
    """Those of the tested people. `people` holds the main cohort's, and then the external one's."""

    people: Sequence[pd.DataFrame]

    @classmethod
    def of(cls, cohorts: Iterable[pd.DataFrame]) -> Self:
        return cls([*map(people_of, cohorts)])

    def values(self, rows: pd.DataFrame) -> pd.DataFrame:
        """For these rows of one protocol's predictions, the confounds that vary among them."""
        people = self.people[0 if PROTOCOLS[rows.protocol.iloc[0]].tests_on == "evaluated" else -1]
        tested = people.set_index("participant_id").loc[rows.participant_id.unique()]
        return tested.loc[rows.participant_id, confounds_of(tested)].set_axis(rows.index)


def _residuals(values: np.ndarray, confounds: pd.DataFrame) -> tuple[np.ndarray, int]:
    """What the confounds leave of each column, in its standard deviations, and the people to spare."""
    terms = Encoding.of(confounds, list(confounds.columns), curved=True)(confounds)
    design = np.column_stack([np.ones(len(terms)), terms])
    values = values - values.mean(axis=0)
    values /= np.where(values.any(axis=0), values.std(axis=0), 1)
    fit, _, rank, _ = np.linalg.lstsq(design, values, rcond=1e-8)
    # Rounded, so that a score which the confounds explain entirely ties for everybody.
    return (values - design @ fit).round(9), len(design) - int(rank)


def _adjusted(run: pd.DataFrame, confounds: Confounds) -> list[float]:
    """The adjusted headline with its interval, and the p-value of its being no better than chance."""
    scoring, repeats, products = scoring_of(run), [], []
    for _, rows in run.groupby("repeat"):
        both = np.hstack([scoring.estimates(rows), scoring.contrasts(scoring.labels(rows))])
        left, spare = _residuals(both, confounds.values(rows))
        if spare < FEWEST_TO_SPARE:
            return [nan] * 4
        estimates, truth = np.hsplit(left, 2)
        columns = dict(zip(scoring.target.estimates, estimates.T, strict=True))
        # People keep their groups, but a number is adjusted too, which makes r a partial correlation.
        if scoring.target.continuous:
            columns[scoring.target.truth] = truth[:, 0]
        repeats.append(rows.assign(**columns))
        products.append(pd.Series(np.vecdot(estimates, truth), rows.get("fold_group", rows.participant_id)))
    draws = resampled_headline(pd.concat(repeats))
    # Each fold group's share of the partial covariance. Their spread makes the test hold where variances differ.
    shares = pd.concat(products).groupby(level=0).sum()
    p = nan
    if shares.any():
        z = shares.sum() / np.linalg.norm(shares) * (spare / len(rows)) ** 0.5
        p = erfc(z / (FOLD_INFLATION if run.fold.nunique() > 1 else 1) / 2**0.5) / 2
    return [draws[0], *interval(draws[1:]), p]


def adjusted_metrics(predictions: pd.DataFrame, confounds: Confounds) -> pd.DataFrame:
    """For each run: `auc_adjusted` or `r_adjusted` with `_low` and `_high`, and `added_p`.

    The confounds are regressed out of the held-out estimates, without labels. That also removes any true signal that
    they share with the target, so the figure errs on the low side. `added_p` tests what is left.
    """
    name = f"{scoring_of(predictions).target.headline}_adjusted"
    runs = scored(predictions).groupby(list(RUN), sort=False)
    rows = [[*key, *_adjusted(run, confounds)] for key, run in runs]
    table = pd.DataFrame(rows, columns=[*RUN, name, f"{name}_low", f"{name}_high", "added_p"])
    return table.assign(added_p_holm=table.groupby("protocol").added_p.transform(holm))
