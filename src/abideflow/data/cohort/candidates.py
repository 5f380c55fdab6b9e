"""Every scan that might join the cohort, with the reason if its table already rules it out."""

import json
from collections.abc import Sequence
from math import isnan

import pandas as pd

from abideflow.config.cohorts import Source, without_secrets
from abideflow.data.cohort.runs import list_runs
from abideflow.data.sources.mirror import Mirror
from abideflow.data.sources.pcp import PHENOTYPES
from abideflow.data.tables.columns import RANGES
from abideflow.data.tables.participants import Participant, Participants
from abideflow.data.tables.selection import Selection
from abideflow.data.tables.survey import local_table
from abideflow.errors import InputError, Problem, some

COLUMNS = (
    *("scan_id", "participant_id", "person", "family", "file_id", "session", "run", "site", "diagnosis"),
    *("label", "group", "tr", "age", "sex", "mean_fd", "fiq", "eyes", "severity", "simulated", "reason"),
)


def list_candidates(
    source: Source, atlases: Sequence[str], cache: str | None = None, labelled: bool = True
) -> tuple[pd.DataFrame, list[Problem]]:
    """One row a scan, in an order that the table's own does not affect, and what is wrong with the table."""
    path = local_table(source) or Mirror(source.mirror, cache).find(PHENOTYPES)
    if path is None:
        raise InputError(
            f"{without_secrets(source.mirror)} has no {PHENOTYPES}. Set `mirror` to a source with PCP's layout."
        )
    selection = Selection(path, source, labelled)
    rows = list_runs(selection.table, source, atlases, cache)
    selection.settle(rows)
    table = pd.DataFrame(rows, columns=list(COLUMNS)).astype(dict.fromkeys(RANGES, float))
    table["label"] = table.label.astype(float if source.predicts.continuous else "Int64")
    for name in source.confounds:
        _carry(table, name, selection.table, rows)
        table["named_confounds"] = json.dumps(source.confounds)
    if selection.labels and selection.labels.taken_from != "diagnosis":
        # Severity grades the diagnosis, and says nothing of another target.
        table = table.assign(label_from=selection.labels.taken_from, severity=float("nan"))
    if (twice := table.scan_id.duplicated()).any():
        detail = f"more than one line describes the scan {some(table.scan_id[twice])}"
        selection.table.note(
            "error", "repeated id", detail, "Give each of a person's lines its run or session."
        )
    return table[~twice].sort_values("scan_id", ignore_index=True), selection.problems


def _carry(table: pd.DataFrame, name: str, participants: Participants, rows: list[Participant]) -> None:
    """Add a column under the config's name for it: as numbers if most of its values are, else as text."""
    key = participants.keys.get(name)
    if key is None or (key == name and name in table):
        return
    if name in (*COLUMNS, "label_from", "named_confounds", "fold_group", "looks_like", "included", "volumes"):
        remedy = f"Call it something else there, as with `columns: {{my_{name}: {name}}}`."
        participants.note(
            "error", "reserved name", f"`confounds` lists '{name}', which cohort.tsv uses", remedy
        )
        return
    values, wrong = participants.numbers(key, rows)
    if key in table or len(wrong) >= sum(not isnan(value) for value in values):
        table[name] = table[key] if key in table else [row[key] for row in rows]
        return
    table[name] = values
    if wrong:
        detail = f"{name} holds {some(wrong, 3)}, taken as missing"
        participants.note("warning", "not a number", detail, "Write a number, or leave the cell empty.")
