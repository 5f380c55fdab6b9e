"""Each model's score among pairs of people who are alike in the confounds."""

import numpy as np
import pandas as pd

from abideflow.data.confounds import Encoding
from abideflow.evaluation.confounds.adjustment import Confounds
from abideflow.evaluation.metrics import RUN, interval, resampled_headline, scored
from abideflow.evaluation.targets import LEAST_PER_CLASS, scoring_of

# Partners differ in what the confounds predict of the target by at most this many standard deviations.
CALIPER = 0.2
# More people than this are matched in bands of that prediction, which keeps the distances in memory.
MOST_AT_ONCE = 2000


def match(confounds: pd.DataFrame, aim: np.ndarray, across: bool = True) -> np.ndarray:
    """(pairs, 2) rows, nearest first and nobody twice. With `across`, the second of a pair has the higher `aim`.

    Partners share their site, if that is a confound. No model's estimates are read, so all get the same sample.
    """
    terms = Encoding.of(confounds, list(confounds.columns))(confounds)
    expected = terms @ np.linalg.lstsq(terms, aim - aim.mean(), rcond=1e-8)[0]
    caliper, pairs = CALIPER * expected.std() + 1e-9, []
    sites = confounds.site.to_numpy(str) if "site" in confounds else np.zeros(len(aim))
    # The trace of noise breaks ties, so that identical people need not wait their turn.
    points = np.column_stack([terms, 1e-3 * np.random.default_rng(0).random(len(aim))])
    for site in np.unique(sites):
        own = np.flatnonzero(sites == site)
        for rows in np.array_split(own[np.argsort(expected[own])], -(-len(own) // MOST_AT_ONCE)):
            lengths = np.vecdot(points[rows], points[rows])
            products = points[rows] @ points[rows].T
            # Exactly symmetric, or rounding could leave nobody the nearest of their nearest.
            distances = (lengths + lengths[:, None]) - (products + products.T)
            kinds = aim[rows] if across else rows
            distances[(kinds == kinds[:, None]) | (abs(expected[rows] - expected[rows, None]) > caliper)] = (
                np.inf
            )
            pairs.append(rows[_nearest_first(distances)])
    found = np.concatenate(pairs)
    return np.take_along_axis(found, np.argsort(aim[found], axis=1), axis=1) if across else found


def _nearest_first(distances: np.ndarray) -> np.ndarray:
    """Greedy matching, in rounds: whoever are each other's nearest are paired and leave."""
    left, pairs = np.arange(len(distances)), [np.empty((0, 2), int)]
    while len(left := left[np.isfinite(distances[np.ix_(left, left)]).any(axis=1)]):
        nearest, places = distances[np.ix_(left, left)].argmin(axis=1), np.arange(len(left))
        mutual = nearest[nearest] == places
        pairs.append(np.column_stack([left, left[nearest]])[mutual & (places < nearest)])
        left = left[~mutual]
    return np.concatenate(pairs)


def matched_metrics(predictions: pd.DataFrame, confounds: Confounds) -> pd.DataFrame:
    """For each run: `matched_subjects`, and `auc_matched` or `r_matched` with `_low` and `_high`.

    Each of several groups is matched against the rest. For a number, r is that of the differences within pairs.
    """
    scoring, rows = scoring_of(predictions), []
    number, name = scoring.target.continuous, f"{scoring.target.headline}_matched"
    for protocol, tested in scored(predictions).groupby("protocol", sort=False):
        people = tested.drop_duplicates("participant_id").sort_values("participant_id")
        aims, ids = scoring.contrasts(scoring.labels(people)).T, people.participant_id.to_numpy()
        samples = [ids[match(confounds.values(people), aim, across=not number)] for aim in aims]
        for model, run in tested.groupby("model", sort=False):
            figures = [np.nan] * 3
            if min(map(len, samples)) >= LEAST_PER_CLASS:
                sample_of = _differences if number else _both_sides
                pieces = map(sample_of, [run] * len(samples), samples, scoring.target.estimates)
                draws = np.mean([*map(resampled_headline, pieces)], axis=0)
                figures = [draws[0], *interval(draws[1:])]
            rows.append([model, protocol, len(np.unique(np.concatenate(samples))), *figures])
    return pd.DataFrame(rows, columns=[*RUN, "matched_subjects", name, f"{name}_low", f"{name}_high"])


def _both_sides(run: pd.DataFrame, pairs: np.ndarray, column: str) -> pd.DataFrame:
    """Predictions of two groups: the first and the second of each pair."""
    rows = run[run.participant_id.isin(pairs.ravel())]
    sides = rows.participant_id.isin(pairs[:, 1]).astype(int)
    return rows.filter(["repeat", "participant_id", "fold_group"]).assign(
        label=sides, probability=rows[column]
    )


def _differences(run: pd.DataFrame, pairs: np.ndarray, column: str) -> pd.DataFrame:
    """Predictions of a number, with a pair as the person. Pairs are ordered by id, which knows no target."""
    first, second = np.sort(pairs, axis=1).T
    run = run.assign(pair=run.participant_id.replace(dict(zip(second, first, strict=True))))
    ours, theirs = (
        run[run.participant_id.isin(side)].set_index(["repeat", "pair"])[["target", column]]
        for side in (first, second)
    )
    return (ours - theirs).dropna().rename_axis(["repeat", "participant_id"]).reset_index()
