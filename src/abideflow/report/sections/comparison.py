"""The opening section: every model's metrics, with the published figures beside them."""

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from abideflow.evaluation.metrics import RESAMPLES
from abideflow.evaluation.protocols import PROTOCOLS
from abideflow.evaluation.published import published_methods
from abideflow.report.figures import BLUE, DIAGONAL, FAINT, GREY, INK, RED, name_rows, panels, shared_legend
from abideflow.report.html import section, subsection
from abideflow.report.results import Results
from abideflow.report.sections.confounds import precautions
from abideflow.report.tables import Cell
from abideflow.report.text import (
    ERRORS,
    METRIC_TITLES,
    MISSING,
    counted,
    mean_sd,
    metric_heading,
    metric_scale,
    metric_text,
    p_phrase,
    span,
    spread,
)

POOLING = (
    " A model that knows nothing about an unseen site can fall below chance here, because leaving out a site that "
    "lies on one side of the average moves the training set to the other."
)
ANTICORRELATED = (
    " A model that knows only a site's mean has a negative r within sites, because holding out high values lowers "
    "the mean of the rest."
)
PHRASES = {
    "auc": "an AUC of {}",
    "accuracy": "{}% accuracy",
    "balanced_accuracy": "{}% balanced accuracy",
    "r": "a correlation of {}",
    "mae": "a mean absolute error of {}",
}


def comparison(results: Results) -> Markup:
    tables = [
        subsection(PROTOCOLS[protocol].title, _design(results, protocol), _table(results, protocol))
        for protocol in results.run.protocols
    ]
    headline = Markup('<p class="lead">{}</p>').format(_headline(results))
    return section(
        "models", "Comparison of models", headline, _training_notes(results), _figure(results), *tables
    )


def _published(results: Results, protocol: str) -> pd.DataFrame:
    rows = published_methods(protocol) if results.as_in_papers else {}
    columns = [
        "source",
        "subjects",
        *(metric + part for metric in results.scoring.overall for part in ("", "_sd")),
    ]
    figures = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="model"), columns)
    return figures[figures.index.isin(list(results.models))].astype({"subjects": "Int64"})


def _headline(results: Results) -> Markup:
    scores, leader, (first, second) = (
        results.scores(results.protocol),
        results.leader,
        results.scoring.compared,
    )
    best = scores.loc[leader]
    if pd.isna(best[first]):
        return (
            _bold(results.called(leader))
            + f" has no {METRIC_TITLES[first]} here: that needs scored test subjects who differ."
        )
    leads = len(scores) > 1 and (scores[first].drop(leader) < best[first]).all()
    limits = span(first, best[f"{first}_low"], best[f"{first}_high"])
    said = [PHRASES[metric].format(metric_text(metric, best[metric])) for metric in (first, second)]
    text = _bold(results.marked(leader)) + (
        f" {'leads with' if leads else 'reaches'} {said[0]} {f'(95% interval {limits}) ' if limits else ''}"
        f"and {said[1]} in {counted(best.subjects, 'held-out subject')} ({results.protocol_title})."
    )
    if "r_within_site" in _metrics(results):
        text += f" Within sites the correlation is {metric_text('r', best.r_within_site)}."
    text += against_chance(best)
    text += _against_reference(results)
    for name in [name for name in results.blind if name != leader][:1]:
        text += (
            " Without any imaging, "
            + _bold(results.called(name))
            + f" reaches {metric_text(first, scores[first][name])}."
        )
    return text


def against_chance(scores: pd.Series) -> str:
    """Nothing if the model beats it."""
    if not scores.permutation_p_holm >= 0.05:
        return ""
    adjusted = f"(adjusted {p_phrase(scores.permutation_p_holm)})"
    if scores.refits and scores.permutation_p * (scores.refits + 1) < 1.5:
        return (
            f" None of {counted(scores.refits, 'shuffle')} of the labels did as well, but so few cannot show that it "
            f"beats chance {adjusted}: raise the config's permutations."
        )
    return f" Labels shuffled within site could do as well {adjusted}."


def _training_notes(results: Results) -> str:
    """What a reader of the headline must also know about the leading model."""
    text = precautions(results)
    if results.leader in results.graded:
        scale = "ADOS" if results.on_abide else "severity"
        graded = f"It was trained towards the training cases' {scale} scores, and predicts without them"
        text = f" {graded}; its setting graded: false leaves them out of training too.{text}"
    return f"About {results.marked(results.leader)}:{text}" if text else ""


def _bold(name: str) -> Markup:
    return Markup("<b>{}</b>").format(name)


def _against_reference(results: Results) -> Markup:
    """Only pooled scores are quoted. The test is on folds, whose mean difference is another number."""
    metric, tests = results.target.headline, results.paired
    own = tests[
        (tests.model == results.leader) & (tests.protocol == results.protocol) & (tests.metric == metric)
    ]
    if own.empty:
        return Markup()
    test, theirs = own.iloc[0], results.scores(results.protocol)[metric][results.reference]
    verdict = "the two do not differ significantly"
    if test.p_holm < 0.05:
        verdict = (
            f"{results.called(results.leader if test.difference > 0 else results.reference)} is "
            "significantly better"
        )
    return (
        " "
        + _bold(results.called(results.reference))
        + f" reaches {metric_text(metric, theirs)}; in the paired test, {verdict} (adjusted {p_phrase(test.p_holm)})."
    )


def _metrics(results: Results) -> list[str]:
    """Those of the tables. Sites differ in most numbers, so a pooled r is partly knowledge of the site."""
    within = "r_within_site" in results.metrics and results.predictions.site.nunique() > 1
    return [*results.scoring.overall, *["r_within_site"] * within]


def _design(results: Results, protocol: str) -> str:
    record, tested = PROTOCOLS[protocol], results.tested(protocol).drop_duplicates("participant_id")
    labels, headline = results.scoring.labels(tested), results.scores(protocol)[results.target.headline]
    below_chance = record.leaves_sites_out and (headline < results.scoring.chance).any()
    sizes = ", ".join(f"{group.name}: {(labels == group.label).sum():,}" for group in results.groups)
    sizes = sizes or f"{results.target.column} {spread(pd.Series(labels))}"
    return f"{results.folds(protocol)}. Tested: {counted(len(tested), 'subject')} ({sizes})." + (
        POOLING if below_chance else ""
    )


def _measured_row(results: Results, name: str, scores: pd.DataFrame) -> list[Cell]:
    row, title = scores.loc[name], results.models[name].title
    model = Cell(results.marked(name), "" if title == results.called(name) else title)
    if row.failed_folds:
        model = Cell(
            model.text, f"{row.failed_folds} of {counted(row.folds, 'fold')} diverged or collapsed", "flagged"
        )
    # Not sensitivity or specificity: calling everyone a case would win one of them.
    sound = scores[scores.failed_folds == 0]
    highest = {each: sound[each].agg("min" if each in ERRORS else "max") for each in results.scoring.compared}
    cells = [
        Cell(
            metric_text(metric, row[metric]),
            span(metric, row[f"{metric}_low"], row[f"{metric}_high"]),
            "best" if len(scores) > 1 and row[metric] == highest.get(metric) and not row.failed_folds else "",
        )
        for metric in _metrics(results)
    ]
    return [model, Cell(f"{row.subjects:,}"), *cells]


def _published_row(row: pd.Series, metrics: list[str]) -> list[Cell]:
    subjects = MISSING if pd.isna(row.subjects) else f"{row.subjects:,}"
    cells = [Cell(mean_sd(metric, row[metric], row[f"{metric}_sd"])) for metric in metrics]
    return [Cell("as published", row.source), Cell(subjects), *cells]


def _legend(results: Results) -> str:
    negative = "r_within_site" in _metrics(results) and (results.metrics.r_within_site < 0).any()
    return results.wording.legend(results.groups) + (ANTICORRELATED if negative else "")


def _table(results: Results, protocol: str) -> Markup:
    scores, printed = results.scores(protocol), _published(results, protocol)
    rows, styles, metrics = [], [], _metrics(results)
    for name in results.names(protocol):
        rows.append(_measured_row(results, name, scores))
        styles.append("")
        if name in printed.index:
            rows.append(_published_row(printed.loc[name], metrics))
            styles.append("published")
    caption = (
        f"{PROTOCOLS[protocol].title}: metrics of the held-out predictions, with 95% intervals from {RESAMPLES:,} "
        f"resamples of the subjects. {_legend(results)}"
    )
    data = scores.loc[results.names(protocol)].assign(source="measured")
    if len(printed):
        caption += " Published rows are the papers' mean ± SD, on their own cohorts and splits."
        data = pd.concat([data, printed.assign(source="published: " + printed.source)])
    shown = pd.DataFrame(rows, columns=["Model", "Subjects", *map(metric_heading, metrics)])
    kept = data.filter(
        regex=f"^(source|subjects|failed_folds|({'|'.join(metrics)})(_low|_high|_sd)?)$"
    ).reset_index()
    return results.exhibits.table(
        f"comparison_{protocol}", shown, caption + results.marks_explained, kept, 1, styles
    )


def _figure(results: Results) -> Markup:
    protocols, (first, second) = results.run.protocols, results.scoring.compared
    shown = [(protocol, first) for protocol in protocols] + [(protocols[0], second)] * (len(protocols) == 1)
    figure, axes = panels(
        len(shown), 1.1 + 0.3 * len(results.models), min(3, len(shown)), len(protocols) > 1, True
    )
    for panel, (protocol, metric) in zip(axes, shown, strict=True):
        _draw_intervals(panel, results, protocol, metric)
    shared_legend(figure)
    caption = "Each model on held-out subjects, with 95% intervals."
    return results.exhibits.figure("comparison", figure, caption + results.marks_explained)


def _draw_intervals(axes: Axes, results: Results, protocol: str, metric: str) -> None:
    names, scale = list(results.models), metric_scale(metric)
    scores, rows = results.scores(protocol).reindex(names), np.arange(len(names))
    failed = scores.failed_folds.to_numpy() > 0
    imaging = np.array([model.imaging for model in results.models.values()])
    kinds = (
        (imaging & ~failed, BLUE, "Measured here"),
        (~imaging & ~failed, GREY, "Measured here, without imaging"),
        (failed, RED, "Includes diverged or collapsed folds"),
    )
    for chosen, colour, label in kinds:
        if chosen.any():
            own = scale * scores.loc[chosen, [metric, f"{metric}_low", f"{metric}_high"]].to_numpy().T
            axes.hlines(rows[chosen], own[1], own[2], colour, linewidth=1.4)
            axes.plot(own[0], rows[chosen], "o", color=colour, label=label)
    for row, value in zip(rows, scores[metric], strict=True):
        if pd.notna(value):
            axes.text(
                scale * value, row - 0.16, metric_text(metric, value), ha="center", va="bottom", size=7.5
            )
    printed = _published(results, protocol)[metric].reindex(names)
    if printed.notna().any():
        label = "As published, on the paper's cohort"
        axes.hlines(rows, scale * scores[metric], scale * printed, FAINT, linewidth=1, zorder=1)
        axes.plot(
            scale * printed, rows, "D", color=INK, markerfacecolor="white", markeredgewidth=0.8, label=label
        )
    if metric == results.target.headline:
        axes.axvline(results.scoring.chance, **DIAGONAL)
    name_rows(axes, list(map(results.marked, names)))
    axes.set_ylim(top=-0.8)
    axes.set_title(PROTOCOLS[protocol].title)
    axes.set_xlabel(metric_heading(metric))
