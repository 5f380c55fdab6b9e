"""Each model's connections, regions and networks, from the explanations of its folds."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from abideflow.config.targets import TWO_GROUPS, Target
from abideflow.data.confounds import people_of
from abideflow.data.series.store import SeriesStore
from abideflow.evaluation.biomarkers.explanations import read_explanation
from abideflow.evaluation.biomarkers.group_tests import (
    adjusted_tests,
    contrasts_of,
    held_out_test,
    person_edges,
)
from abideflow.evaluation.biomarkers.networks import NetworkPairs, region_networks
from abideflow.evaluation.biomarkers.ranking import (
    Ranking,
    attention_between,
    described_edges,
    edge_ends,
    top_connections,
    top_regions,
    with_distinct_names,
)
from abideflow.evaluation.predictions import read_details
from abideflow.evaluation.protocols import PROTOCOLS
from abideflow.files import read_table, write_table

TABLES = ("connections", "edges", "networks", "regions", "attention", "stability")
Fit = tuple[dict[str, Any], Path]  # a fold's details, and its explanation file
Rows = Iterator[tuple[str, str, pd.DataFrame]]  # which of TABLES, the model, and the rows


def rank_biomarkers(
    explanations: list[Path],
    details: list[Path],
    tested: Path,
    cohorts: list[Path],
    regions: list[Path],
    connectivity: list[Path],
    series: list[Path],
    biomarkers: Path,
    target: Target = TWO_GROUPS,
) -> None:
    fits: dict[str, list[Fit]] = defaultdict(list)
    for facts, path in zip(read_details(details), explanations, strict=True):
        if facts["status"] == "ok":
            fits[facts["model"]].append((facts, path))
    cohort, answers = read_table(cohorts[0]), read_table(tested)
    groups = None if target.continuous else answers.drop_duplicates("scan_id").set_index("scan_id").label
    simulated = any(read_table(path).simulated.any() for path in cohorts)
    found: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for names, edges, store in zip(regions, connectivity, series, strict=True):
        atlas, described = names.stem, with_distinct_names(read_table(names))
        connections = _connections(fits, described, cohort, answers, edges, SeriesStore.open(store), target)
        for table, model, rows in (*connections, *_regions(fits, atlas, described, groups)):
            found[table].append(rows.assign(model=model, atlas=atlas, simulated=simulated))
    for table in TABLES:
        rows = pd.concat(found[table] or [pd.DataFrame(columns=["model", "atlas"])])
        write_table(rows.set_index(["model", "atlas"]).reset_index(), biomarkers / f"{table}.tsv")


def _explained(
    fits: list[Fit], key: str, groups: pd.Series | None = None
) -> tuple[list[dict[str, Any]], np.ndarray]:
    """The folds that say something under this key, and what they say."""
    folds, values = [], []
    for facts, path in fits:
        value = read_explanation(path, key, groups)
        if value.any() and np.isfinite(value).all():
            folds.append(facts)
            values.append(value)
    return folds, np.array(values)


def _of_group(values: np.ndarray, place: int) -> np.ndarray:
    """(folds, edges). A model may weigh an edge alike for all groups."""
    return values[:, place] if values.ndim == 3 else values


def _connections(
    fits: dict[str, list[Fit]],
    regions: pd.DataFrame,
    cohort: pd.DataFrame,
    answers: pd.DataFrame,
    connectivity: Path,
    store: SeriesStore,
    target: Target,
) -> Rows:
    explained = {model: _explained(own, f"edges/{store.atlas}") for model, own in fits.items()}
    explained = {model: (folds, weights) for model, (folds, weights) in explained.items() if folds}
    if not explained:
        return
    people, scans = people_of(cohort), cohort[cohort.included]
    person = pd.Index(people.participant_id).get_indexer(scans.participant_id)
    edges = person_edges(np.load(connectivity, mmap_mode="r"), store.rows(scans.scan_id), person)
    tested = {
        fold: people.participant_id.isin(own).to_numpy()
        for fold, own in answers.groupby("fold").participant_id
    }
    described, pairs = described_edges(regions), NetworkPairs(regions, edge_ends(regions))
    patterns = {model: _explained(fits[model], f"patterns/{store.atlas}")[1] for model in explained}
    for place, contrast in enumerate(contrasts_of(people, target)):
        tests, pair_tests = adjusted_tests(edges, contrast), adjusted_tests(pairs.means(edges), contrast)
        group = {"group": target.groups[place]} if target.groups else {}
        for model, (folds, weights) in explained.items():
            ranking, pattern = Ranking(_of_group(weights, place)), _of_group(patterns[model], place)
            evidence = {
                "importance": ranking.importance,
                "weight": ranking.weights.mean(axis=0),
                "pattern": pattern.mean(axis=0) if len(pattern) else np.full(len(tests), np.nan),
            }
            every = described.assign(**evidence).join(tests).assign(**group)
            yield "connections", model, top_connections(ranking, every)
            yield "edges", model, every.drop(columns=every.filter(regex="^[xyz]_").columns)
            if regions.network.any():
                means = {key: pairs.means(evidence[key]) for key in ("importance", "pattern")}
                yield "networks", model, pairs.table.assign(**means).join(pair_tests).assign(**group)
            stability = {
                "kind": "connections",
                **ranking.stability(),
                "different": int((tests.q < 0.05).sum()),
            }
            picks = [
                (chosen, tested[facts["fold"]])
                for facts, chosen in zip(folds, ranking.top_by_fold, strict=True)
                if facts["repeat"] == 0 and PROTOCOLS[facts["protocol"]].tests_on == "evaluated"
            ]
            held_out = held_out_test(edges, contrast, picks) if picks else {}
            yield "stability", model, pd.DataFrame([stability | held_out | group])


def _regions(fits: dict[str, list[Fit]], atlas: str, regions: pd.DataFrame, groups: pd.Series | None) -> Rows:
    for model, own in fits.items():
        folds, scores = _explained(own, f"regions/{atlas}", groups)
        if folds:
            ranking = Ranking(np.abs(scores).mean(axis=1) if scores.ndim == 3 else scores)
            yield "regions", model, top_regions(ranking, regions)
            if regions.network.any():
                yield "networks", model, region_networks(ranking, regions)
            yield "stability", model, pd.DataFrame([{"kind": "regions", **ranking.stability()}])
            folds, attention = _explained(own, f"attention/{atlas}", groups)
            if folds:
                yield "attention", model, attention_between(ranking, attention)
