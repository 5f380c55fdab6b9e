"""Each participant's `label`: one of two groups, one of several, or a number."""

from collections import Counter, defaultdict
from difflib import get_close_matches
from math import isnan

from abideflow.config.diagnoses import ON_THE_SPECTRUM, closeness, meaning, spelling
from abideflow.config.table import TableSettings, listed
from abideflow.data.tables.participants import FROM_FILES, Participant, Participants
from abideflow.errors import InputError, refusal, some, suggestion

SPECTRUM, CONTROL = "ASD", "control"


def text_of(value: str | float) -> str:
    return value if isinstance(value, str) else "" if isnan(value) else f"{value:.10g}"


class Labels:
    def __init__(self, table: Participants, settings: TableSettings) -> None:
        self.table, self.settings, self.target = table, settings, settings.predicts
        if self.target.column not in table.keys:
            raise InputError(
                f"`target` must be a column of {table.path}, and '{self.target.column}' is none."
            )
        self.key = table.keys[self.target.column]
        self.column = table.headers.get(self.key, self.key)

    @property
    def taken_from(self) -> str:
        """Our name of the column, if we have one."""
        return self.key if self.key.isidentifier() else self.target.column

    @property
    def needs_files(self) -> bool:
        return self.key in FROM_FILES

    def assign(self, rows: list[Participant]) -> None:
        """Label the rows, and give those that get no label their reason."""
        name = self.target.column.replace(":", " ")
        if lacking := [row for row in rows if not row["reason"] and not text_of(row[self.key])]:
            for row in lacking:
                row["reason"] = f"no {name}"
            detail = f"{len(lacking):,} excluded: {some(row['participant_id'] for row in lacking)}"
            self.table.note("warning", f"no {name}", detail, "Fill it in to include them.")
        try:
            if self.target.continuous:
                self._numbers(rows)
            elif any(not row["reason"] for row in rows):
                self._groups(rows)
        except InputError as error:
            self.table.problems.append(error.problem.at(self.table.path))

    def _numbers(self, rows: list[Participant]) -> None:
        for row, value in zip(rows, self.table.numbers(self.key, rows)[0], strict=True):
            row["label"] = value
        _, wrong = self.table.numbers(self.key, [row for row in rows if not row["reason"]])
        remedy = "To tell groups apart instead, set `positive` and `negative`, or `groups`."
        if wrong:
            remedy = f"Write numbers without thousands separators, or leave the cell empty. {remedy}"
            raise refusal("the target is not a number", f"{self.column} holds {some(wrong, 3)}", remedy)

    def _groups(self, rows: list[Participant]) -> None:
        counts = Counter(text_of(row[self.key]) for row in rows if not row["reason"])
        named = list(self.settings.group_values.values()) or self._two_groups(counts)
        named = [[self.table.decoded(self.key, name) for name in names] for names in named]
        everyone = {text_of(row[self.key]) for row in rows} - {""}
        self._require(named, everyone)
        labels = self.closest(named, everyone)
        members = [_spellings(counts, {v for v in counts if labels.get(v) == at}) for at in range(len(named))]
        names = list(self.target.groups) or [
            " or ".join(each or named[at]) for at, each in enumerate(members)
        ]
        by_person: dict[str, set[int]] = defaultdict(set)
        for row in rows:
            if (value := text_of(row[self.key])) in labels:
                row["label"], row["group"] = labels[value], names[labels[value]]
                by_person[row["person"]] |= set() if row["reason"] else {row["label"]}
            elif not row["reason"]:
                row["reason"] = (
                    f"in {'none of the groups' if self.target.groups else 'neither group'}: {value}"
                )
        if mixed := [person for person, found in by_person.items() if len(found) > 1]:
            detail = f"the scans of {some(mixed)} differ in {self.target.column}"
            self.table.note(
                "error", "one person in two groups", detail, "Correct it, or `include` one session."
            )
        self._warn_of_merges(named, members)
        self._warn_of_others(
            named, Counter({value: counts[value] for value in counts.keys() - labels.keys()})
        )

    def _closeness(self, name: str, value: str) -> int:
        # The sites NC and CN are no synonyms.
        return 3 * (spelling(name) == spelling(value)) if self.key == "site" else closeness(name, value)

    def closest(self, named: list[list[str]], values: set[str]) -> dict[str, int]:
        """The label of each value that one group fits better than all others."""
        labels = {}
        for value in values:
            fits = [max((self._closeness(name, value) for name in names), default=0) for names in named]
            if max(fits) and fits.count(max(fits)) == 1:
                labels[value] = fits.index(max(fits))
        return labels

    def _two_groups(self, counts: Counter[str]) -> list[list[str]]:
        """The names for label 0 and label 1, with what the config leaves open taken from the table."""
        named = [
            [self.table.decoded(self.key, name) for name in listed(names)]
            for names in (self.settings.negative, self.settings.positive)
        ]
        if all(named):
            return named
        self._require(named, set(counts))
        others = set(counts) - self.closest(named, set(counts)).keys()
        meanings = set(map(meaning, others))
        if not any(named) and meanings <= {CONTROL, *ON_THE_SPECTRUM}:
            return [[CONTROL], [SPECTRUM]]
        if any(named) and not others:
            detail = f"everyone's {self.column} is {some(_spellings(counts, set(counts)))}"
            raise refusal("only one group", detail, "The table must hold both groups.")
        rest = None
        if named[1] and CONTROL in meanings:
            rest = [CONTROL]
        elif len(meanings) == 1:
            rest = sorted(others)
        elif meanings <= set(ON_THE_SPECTRUM):
            rest = [SPECTRUM]
        if any(named) and rest:
            return [named[0] or rest, named[1] or rest]
        remedy = "Set `positive` to the group, or list of groups, with label 1"
        if named[1]:
            remedy = "Set `negative` to the group, or list of groups, with label 0"
        elif len(meanings) > 2 and not named[0]:
            remedy += ", and `negative` to that with label 0 unless it is the controls"
        raise refusal("unclear groups", f"{self.column} holds {_counted(counts)}", f"{remedy}.")

    def _require(self, named: list[list[str]], values: set[str]) -> None:
        """Each group that the config names must be in the table. One absent member of a list is a warning."""
        stated = [self.settings.negative, self.settings.positive] if len(named) == 2 else named
        keys = ["negative", "positive"] if len(named) == 2 else ["groups"] * len(named)
        for key, names, given in zip(keys, named, stated, strict=True):
            absent = [name for name in names if not any(self._closeness(name, value) for value in values)]
            if given and absent:
                detail = f"`{key}` names '{absent[0]}', which is not in {self.column}"
                remedy = suggestion(absent[0], values)
                if self.settings.target and self.key != "diagnosis" and len(named) == 2:
                    remedy += " To predict a number, remove `positive` and `negative`."
                if len(absent) == len(names):
                    raise refusal("unknown group", detail, remedy)
                self.table.note("warning", "unknown group", detail, remedy)

    def _warn_of_merges(self, named: list[list[str]], members: list[list[str]]) -> None:
        for names, values in zip(named, members, strict=True):
            if len(values) > 1 and set(map(meaning, values)) - set(map(meaning, names)):
                remedy = (
                    "To keep them apart or to confirm it, list the groups under `positive` and `negative`."
                )
                self.table.note("warning", "merged groups", f"{' and '.join(values)} count as one", remedy)

    def _warn_of_others(self, named: list[list[str]], others: Counter[str]) -> None:
        """A config that names every side has chosen to leave the others out, unless they are slips of the pen."""
        if self.settings.groups or (self.settings.positive and self.settings.negative):
            names = [spelling(name) for each in named for name in each]
            others = Counter(
                {v: n for v, n in others.items() if get_close_matches(spelling(v), names, cutoff=0.8)}
            )
        if others:
            remedy = "Correct any misspelling. Naming both `positive` and `negative` confirms the choice."
            self.table.note("warning", "groups left out", _counted(others), remedy)


def _spellings(counts: Counter[str], values: set[str]) -> list[str]:
    """The commonest spelling of each different thing among the values."""
    usual = {meaning(value): value for value in sorted(values, key=lambda value: (counts[value], value))}
    return sorted(usual.values())


def _counted(counts: Counter[str]) -> str:
    totals = Counter(map(meaning, counts.elements()))
    return some((f"'{value}' ({totals[meaning(value)]})" for value in _spellings(counts, set(counts))), 12)
