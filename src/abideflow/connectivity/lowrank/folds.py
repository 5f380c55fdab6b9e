"""One view's subspace in each fold, from that fold's inner training scans alone."""

from pathlib import Path

import numpy as np
import pandas as pd

from abideflow.connectivity.lowrank.subspace import LowRank, save_subspaces
from abideflow.data.series.store import SeriesStore
from abideflow.files import read_table, write_table


def solve_view(
    view: Path, series: Path, split: Path, subspaces: Path, solutions: Path, problem: LowRank
) -> None:
    store, edges = SeriesStore.open(series), np.load(view, mmap_mode="r")
    by_fold = {
        fold: problem.fit(edges[store.rows(rows.scan_id)], rows.label.to_numpy(int))
        for fold, rows in read_table(split).query("role == 'train'").groupby("fold")
    }
    table = pd.DataFrame(
        {"fold": fold, **facts} for fold, each in by_fold.items() for facts in each.solutions
    )
    save_subspaces(by_fold, subspaces)
    write_table(table, solutions)
