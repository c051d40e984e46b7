"""The tables of models and metrics, for the terminal, Markdown and the page to lay out."""

from dataclasses import replace
from math import isfinite, isnan

from truescore.analysis.leaderboard import Standing
from truescore.data.output import BASELINE, LONE_MODEL
from truescore.document import wording as say
from truescore.document.contest import contest_of, seem_to_break_a_tie
from truescore.document.details import of_model
from truescore.document.records import (
    ComparisonRecord,
    Document,
    MetricRecord,
    from_record,
)
from truescore.document.sections import Table
from truescore.document.sentences import difference_figures, joined, places_of
from truescore.errors import in_sentence
from truescore.inference.estimate import BETTER, INCONCLUSIVE, WORSE, Difference
from truescore.report.period_tables import period_table

_MOST_PERIODS = 14
MOST_SIDE_BY_SIDE = 4
_WIDENED = "Intervals of differences are widened because several models are compared at once."
_UNCLEAR = "unclear"
_RISKS = ("probabilities", "risks")


def _verdict(comparison: ComparisonRecord | Difference | None) -> str:
    """Return a comparison's verdict, or "" if there is no comparison or its difference is undefined."""
    return comparison.verdict if comparison and isfinite(comparison.value) else ""


def has_telling_baseline(document: Document, metric: str) -> bool:
    """Say whether the baseline's value on a metric is worth showing, unlike a constant's that could be anything."""
    entry = document.glossary[metric]
    return document.has_baseline and entry.target is None and (document.baseline == "given" or not entry.gameable)


def _baseline_cell(document: Document, metric: str, places: int) -> str:
    """Write the baseline's value on a metric, or nothing where that is not worth showing."""
    return say.number(document.value(BASELINE, metric), places) if has_telling_baseline(document, metric) else ""


def _row_title(document: Document, metric: str) -> str:
    """Return a metric's title for a table. A metric of calibration adds its best value, which few readers know."""
    entry = document.glossary[metric]
    best = 0.0 if metric.partition("@")[0] == "ici" and entry.gameable else entry.target
    return f"{entry.title} (best {best:g})" if entry.reads in _RISKS and best is not None else entry.title


def _baseline_notes(document: Document) -> list[str]:
    """Return a note that explains a constant baseline, or no note if the baseline is given or absent."""
    if document.baseline is not None:
        return []
    return ["The baseline is the best that a constant prediction can do, with another constant for each metric."]


def standing_of(document: Document, estimate: MetricRecord) -> str:
    """Say in a word or two how an estimate stands to its metric's target if it has one, and else to the baseline."""
    target = document.glossary[estimate.metric].target
    if target is None:
        verdict = _verdict(document.comparison(BASELINE, estimate.model, estimate.metric))
        return _UNCLEAR if verdict == INCONCLUSIVE else verdict
    if not say.has_interval(estimate):
        return ""
    if estimate.low <= target <= estimate.high:
        return f"agrees with {target:g}"
    return f"{'above' if estimate.low > target else 'below'} {target:g}"


def key_table(document: Document) -> Table:
    """Tabulate the few numbers behind the answer: the key metrics of one or two models, or else all models' ranking."""
    if document.monitoring:
        return period_table(document.monitoring, _MOST_PERIODS)
    if len(document.models) > 2:
        return contest_table(document)
    metrics = [metric for metric, entry in document.glossary.items() if not entry.is_minor]
    if len(document.models) == 2:
        rows = {metric: _pair_row(document, metric) for metric in metrics}
        second, first = document.shown_models
        change = f"Change ({document.level} interval)" if document.intervals else "Change"
        notes = [*_chance_notes(document, rows), *_nearness_notes(document, metrics)]
        table = Table("", ["Metric", first, second, change, f"{second} is"], [], notes=notes)
    else:
        estimates = filter(None, (document.estimate(document.leader, metric) for metric in metrics))
        rows = {estimate.metric: _lone_row(document, estimate)[:-1] for estimate in estimates}
        table = Table("", _lone_header(document, "Value")[:-1], [], notes=strictness_notes(document))
    heading = threshold_heading(document)
    at_threshold = [metric for metric in rows if heading and document.glossary[metric].reads == "labels"]
    if at_threshold and document.main_metric in at_threshold:
        table = replace(table, header=[heading, *table.header[1:]]) if len(at_threshold) == len(rows) else table
        at_threshold = []
    listed = [row for metric, row in rows.items() if metric not in at_threshold]
    if at_threshold:
        listed.append([f"{heading}:", *[""] * (len(table.header) - 1)])
        listed += [[f"  {rows[metric][0]}", *rows[metric][1:]] for metric in at_threshold]
    return without_empty_columns(replace(table, rows=listed))


def _chance_notes(document: Document, rows: dict[str, list[str]]) -> list[str]:
    """Return a note if a verdict on another metric seems to break a tie that the advice leaves, or else no note."""
    if not seem_to_break_a_tie(document, [metric for metric, row in rows.items() if row[-1] in (BETTER, WORSE)]):
        return []
    return [f"No verdict here breaks the tie: one of {len(document.glossary)} metrics can easily differ by chance."]


def _nearness_notes(document: Document, metrics: list[str]) -> list[str]:
    """Return a note if two models clearly differ on a metric of calibration that gets no verdict, or else no note."""
    leader, runner_up = document.shown_models
    titles = []
    for metric in metrics:
        entry = document.glossary[metric]
        gap = document.difference(runner_up, leader, metric)
        is_open = gap is not None and gap.verdict == INCONCLUSIVE and not gap.reason and gap.low * gap.high > 0
        if is_open and entry.target is not None and entry.reads in _RISKS:
            titles.append(in_sentence(entry.title))
    if not titles:
        return []
    return [f"The models differ in {joined(titles)}, but neither model is clearly nearer the best value."]


def threshold_heading(document: Document) -> str:
    """Return a heading for the metrics of labels that names the models' shared threshold, or "" if they have none."""
    if document.threshold:
        return f"At threshold {document.threshold.printed}"
    thresholds = {model.threshold for model in document.models}
    if document.final_model and document.final_model.threshold is not None:
        thresholds = {document.final_model.threshold}
    if thresholds == {None} and all(map(document.is_at_default_threshold, document.model_names)):
        return "At the default threshold"
    return f"At threshold {thresholds.pop()!r}" if len(thresholds) == 1 and None not in thresholds else ""


def without_empty_columns(table: Table) -> Table:
    """Return the table without the columns in which no row has anything."""
    kept = [column for column in range(len(table.header)) if any(row[column] for row in table.rows)]
    rows = [[row[column] for column in kept] for row in table.rows]
    return replace(table, header=[table.header[column] for column in kept], rows=rows)


def _pair_row(document: Document, metric: str) -> list[str]:
    """Return a row with the runner-up's and the leader's values on a metric, the change, and the verdict."""
    leader, runner_up = document.shown_models
    estimates = [document.estimate(model, metric) for model in (runner_up, leader)]
    places = places_of(document, metric)
    comparison = document.difference(runner_up, leader, metric)
    change = ""
    if comparison and isfinite(comparison.value):
        change = say.signed_span(comparison, places)
    elif len(defined := [estimate.value for estimate in estimates if estimate and isfinite(estimate.value)]) == 2:
        change = say.number(defined[1] - defined[0], places, "+")
    values = [say.number(estimate.value, places) if estimate else "" for estimate in estimates]
    return [_row_title(document, metric), *values, change, _verdict(comparison).replace(INCONCLUSIVE, _UNCLEAR)]


def contest_table(document: Document) -> Table:
    """Tabulate the models from best to worst on the main metric, each with its gap to the leader and the verdict."""
    contest = contest_of(document)
    places = say.decimals(*document.standings)
    gaps = [rival.gap if rival.gap and isfinite(rival.gap.value) else None for rival in contest.rivals]
    has_leader = contest.scored and document.main.best != "neither"
    rows = [[contest.leader.model, say.with_span(contest.leader, places), "", "leader" if has_leader else ""]]
    for rival, gap in zip(contest.rivals, gaps, strict=True):
        verdict = [say.signed_span(gap, places), gap.verdict.replace(INCONCLUSIVE, _UNCLEAR)] if gap else ["", ""]
        rows.append([rival.standing.model, say.with_span(rival.standing, places), *verdict])
    level = f" ({document.level} interval)" if document.intervals else ""
    header = ["Model", document.main.title + level, _gap_heading(document), "Verdict"]
    notes = [_WIDENED] if contest.is_widened else []
    narrow = Table("", [*header[:2], header[3]], [[*row[:2], row[3]] for row in rows])
    return without_empty_columns(Table("", header, rows, notes=notes, narrow=narrow))


def _gap_heading(document: Document) -> str:
    """Head the gaps to the first model, which is no leader if the main metric has no best value."""
    return f"Gap to {document.leader if document.main.best == 'neither' else 'the leader'}"


def strictness_notes(document: Document) -> list[str]:
    """Return a note if some of a final model's intervals are at a stricter level than the rest, or else no note."""
    final = document.final_model
    if final is None or final.strict_confidence is None:
        return []
    level = f"{100 * final.strict_confidence:g}%"
    return [
        f"Metrics at the threshold have {level} intervals, since where it falls among new scores is partly chance. "
        f"Any metric that it was chosen for keeps a {document.level} interval."
    ]


def metric_table(document: Document, models: list[str]) -> Table:
    """Tabulate every metric with its interval: a row for each metric, and a column for each of `models`."""
    if len(document.models) == 1:
        return _lone_metric_table(document, models[0])
    rows = []
    for metric in document.glossary:
        estimates = [document.estimate(model, metric) for model in models]
        places = places_of(document, metric)
        cells = [say.with_span(estimate, places) if estimate else "" for estimate in estimates]
        baseline = [_baseline_cell(document, metric, places)] if document.has_baseline else []
        rows.append([_row_title(document, metric), *cells, *baseline])
    key = [f"Brackets hold {document.level} intervals."] if document.intervals else []
    graded = (record for record in document.metrics if record.model in models and record.grade)
    if grades := [f"{record.model} {record.grade}" for record in graded]:
        key.append(f"ROC AUC in words: {', '.join(grades)}.")
    header = ["Metric", *models, "Baseline"][: len(rows[0])]
    return Table("", header, rows, notes=[*metric_notes(document, models), " ".join(key), *_baseline_notes(document)])


def _lone_metric_table(document: Document, model: str) -> Table:
    """Tabulate every metric of a result's only model, with its interval and its verdict against the baseline."""
    rows = [_lone_row(document, estimate) for estimate in of_model(document.metrics, model)]
    header = _lone_header(document, "Value" if model == LONE_MODEL else model)
    notes = [*metric_notes(document, [model]), *_baseline_notes(document)]
    return without_empty_columns(Table("", header, rows, notes=notes))


def _lone_header(document: Document, name: str) -> list[str]:
    """Return the headings for the rows of `_lone_row`, with `name` above the values."""
    interval = "Interval" if strictness_notes(document) else f"{document.level} interval"
    return ["Metric", name, interval, "Baseline", "Verdict", "In words"]


def _lone_row(document: Document, estimate: MetricRecord) -> list[str]:
    """Return a row with one estimate, its interval, the baseline's value, the verdict and any grade."""
    places = places_of(document, estimate.metric)
    return [
        _row_title(document, estimate.metric),
        say.number(estimate.value, places),
        say.span(estimate, places),
        _baseline_cell(document, estimate.metric, places),
        standing_of(document, estimate),
        estimate.grade or "",
    ]


def metric_notes(document: Document, models: list[str]) -> list[str]:
    """Return notes on why these models' values or intervals are missing, one for each reason."""
    titles: dict[str, dict[str, None]] = {}
    for estimate in document.metrics:
        if estimate.model in models and estimate.reason:
            state = " is undefined" if isnan(estimate.value) else ""
            titles.setdefault(f"{state}: {estimate.reason}.", {})[document.glossary[estimate.metric].title] = None
    return [", ".join(metrics) + why for why, metrics in titles.items()]


def leaderboard_table(document: Document) -> Table | None:
    """Tabulate the models from best to worst with their possible ranks, or return None for fewer than three."""
    if not document.has_leaderboard:
        return None
    leader = document.leaderboard[0]
    places = say.decimals(*document.leaderboard)
    rows = []
    for standing in document.leaderboard:
        behind = document.difference(leader.model, standing.model, document.main_metric)
        ranks = dict.fromkeys(str(rank) for rank in (standing.rank_low, standing.rank_high) if rank)
        status = "" if not ranks else _leaderboard_status(document, standing)
        figures = say.with_span(standing, places), difference_figures(behind) if behind else ""
        rows.append([standing.model, *figures, "–".join(ranks), status])
    header = ["Model", document.main.title, _gap_heading(document), "Rank", ""]
    notes = [f"{_WIDENED} Rank is the range of places that the evidence leaves open."]
    if not contest_of(document).tied and document.leaderboard[0].rank_high != 1:
        notes.append("These ranks allow for every model, while the advice leaves out those that are far behind.")
    if baseline := _baseline_cell(document, document.main_metric, places):
        notes.append(f"The baseline scores {baseline}.")
    narrow = Table("Leaderboard", [*header[:2], *header[3:]], [[*row[:2], *row[3:]] for row in rows], notes=notes)
    return Table("Leaderboard", header, rows, notes=notes, narrow=narrow)


def _leaderboard_status(document: Document, standing: Standing) -> str:
    """Return "leader", "tied" or "behind" for a model, naming whom it is behind if that is not the leader.

    A model may be shown to be behind a close relative, and not behind the leader.
    """
    if standing is document.leaderboard[0]:
        return "leader"
    if standing.tied_with_best:
        return "tied"
    for rival in document.leaderboard:
        difference = document.difference(standing.model, rival.model, document.main_metric)
        if difference and difference.verdict == BETTER:
            return "behind" if rival is document.leaderboard[0] else f"behind {rival.model}"
    return "behind"


def value_table(document: Document, metrics: list[str]) -> Table:
    """Tabulate `metrics` with a row for each model and no intervals, for more models than fit side by side."""
    columns = []
    for metric in metrics:
        estimates = [document.estimate(model, metric) for model in (*document.shown_models, BASELINE)]
        places = say.decimals(*filter(None, estimates[:-1]))
        values = [say.number(estimate.value, places) if estimate else "" for estimate in estimates[:-1]]
        columns.append([*values, _baseline_cell(document, metric, places) if estimates[-1] else ""])
    rows = [list(row) for row in zip([*document.shown_models, "Baseline"], *columns, strict=True)]
    rows = rows if document.has_baseline else rows[:-1]
    return Table("", ["Model", *(document.glossary[metric].title for metric in metrics)], rows)


def comparison_table(document: Document, every_metric: bool = False) -> Table | None:
    """Tabulate the differences on the main metric, with p-values and verdicts, or return None for one model.

    With `every_metric`, models are compared with each other on the other metrics too.
    """
    if len(document.models) == 1 or not document.comparisons:
        return None
    rows = [
        [
            f"{comparison.model} − {comparison.reference}",
            document.glossary[comparison.metric].title,
            difference_figures(from_record(comparison, Difference)),
            say.p_value(comparison.p_value if isnan(comparison.p_adjusted) else comparison.p_adjusted),
            _verdict(comparison),
        ]
        for comparison in document.comparisons
        if comparison.metric == document.main_metric or (comparison.reference != BASELINE and every_metric)
    ]
    notes = []
    if document.has_leaderboard:
        notes = [_WIDENED]
    elif len(document.models) > 2:
        notes = ["The verdicts and p-values allow for the number of models (Holm), and the intervals do not."]
    return Table("Comparisons", ["Models", "Metric", "Difference", "p", "Verdict"], rows, 2, notes)


def overview(document: Document) -> list[Table | None]:
    """Return the tables of all models on all metrics, with the verdicts, for a layout of unlimited width."""
    models = document.shown_models
    if not document.has_leaderboard:
        return [metric_table(document, models), comparison_table(document, every_metric=len(models) == 2)]
    if len(models) <= MOST_SIDE_BY_SIDE:
        return [leaderboard_table(document), metric_table(document, models)]
    return [leaderboard_table(document), value_table(document, list(document.glossary))]
