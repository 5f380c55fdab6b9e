"""The one place where predictions meet the test subjects' labels."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from abideflow.evaluation.metrics import FOLD
from abideflow.evaluation.targets import scoring_of
from abideflow.files import read_json, read_table


def fold_of(path: Path) -> dict[str, Any]:
    """Which fit a file in `folds/{model}/{protocol}/{repeat}/{fold}/` belongs to."""
    model, protocol, repeat, fold = Path(path).parts[-5:-1]
    return {"model": model, "protocol": protocol, "repeat": int(repeat), "fold": int(fold)}


def join_answers(scores: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """The rows of predictions.tsv, one a tested participant, whose scans are averaged.

    `scores` has FOLD, `scan_id` and the estimates; `truth` has the answers with their `protocol` and `repeat`.
    """
    scoring = scoring_of(scores)
    estimates = scoring.target.estimates
    joined = scores.astype(dict.fromkeys(estimates, float)).merge(
        truth, on=[*FOLD[1:], "scan_id"], validate="m:1"
    )
    if len(joined) != len(scores):
        raise ValueError("Some predictions are for scans that their fold does not test.")
    joined[estimates] = joined[estimates].where(np.isfinite(joined[estimates]))
    # A person's group is one, but their age may differ between scans.
    how = {"site": "first", "label": "mean" if scoring.target.continuous else "first"}
    # Intervals and tests must know of relatives. A study without any is spared the column.
    related = (
        "fold_group" in joined
        and (joined.groupby(["protocol", "fold_group"]).participant_id.nunique() > 1).any()
    )
    people = joined.groupby([*FOLD, "participant_id"], sort=False, as_index=False).agg(
        how | dict.fromkeys(estimates, "mean") | ({"fold_group": "first"} if related else {})
    )
    return people.assign(label=scoring.truth(people.label)).rename(columns={"label": scoring.target.truth})


def read_predictions(folds: Iterable[Path], answers: Iterable[Path]) -> pd.DataFrame:
    scores = pd.concat([read_table(path).assign(**fold_of(path)) for path in folds])
    truth = pd.concat(
        read_table(path).assign(protocol=path.parent.name, repeat=int(path.name.partition(".")[0]))
        for path in map(Path, answers)
    )
    return join_answers(scores, truth)


def read_details(details: Iterable[Path]) -> list[dict[str, Any]]:
    return [read_json(Path(path)) | fold_of(path) for path in details]
