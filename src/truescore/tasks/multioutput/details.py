"""What a multi-output result holds and shows: each target's own scores, and the largest residuals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isfinite

import numpy as np
import polars as pl

from truescore.analysis.assessment import Assessment
from truescore.data.arrays import Floats, Rows
from truescore.data.output import BASELINE, Output
from truescore.document import wording as say
from truescore.document.details import (
    ChartRequest,
    Extras,
    ListedRow,
    WithoutClasses,
    figure_for_each,
    lacking,
    leaders_first,
    listed_row,
    of_model,
    place_heading,
    required,
)
from truescore.document.records import Document, Record
from truescore.document.sections import Drawing, Panel, RankedValue, Ranking, Reference, Section, Table
from truescore.engine.scored import Scored
from truescore.errors import plural, quote
from truescore.inference.estimate import BETTER, Number
from truescore.tasks.multioutput.metrics import MeanOverTargets, target_predictions
from truescore.tasks.phrases import MOST_RANKED, ranking_caption, weakest_sentence
from truescore.tasks.regression.details import largest_error_sentence, places_for_errors
from truescore.tasks.regression.relative import IN_THE_TARGETS_UNITS

# A table shows so many targets. `per_target` and the JSON have all.
_MOST_SHOWN = 20
_LARGEST = "Largest residuals"
# A column has the same decimal places throughout, unless its targets' scales differ by more than this many.
_MOST_EXTRA_PLACES = 3


class TargetScore(Record, frozen=True):
    model: str
    target: str | int
    metric: str
    value: Number
    low: Number
    high: Number


class TargetRow(ListedRow, frozen=True, kw_only=True):
    """A listed row, with the target on which the model is furthest off there."""

    target: str | int
    truth: float
    predicted: float


class TargetDetails(WithoutClasses, frozen=True):
    targets: tuple[str | int, ...] = ()
    target_scores: tuple[TargetScore, ...] = ()
    mistakes: tuple[TargetRow, ...] = ()
    inspected: tuple[TargetRow, ...] = ()

    def title(self, document: Document) -> str:
        return "Multi-output regression"

    def facts(self, document: Document) -> list[str]:
        return [plural(len(self.targets), "target")]

    def highlights(self, document: Document, model: str) -> list[str]:
        """Return a sentence on the model's weakest target, if some metric lets the targets be compared."""
        metric = self._comparable_metric()
        ranked = self._ranked(document, model, metric) if metric else []
        if metric is None or len(ranked) < 2 or say.number(ranked[0].value, 2) == say.number(ranked[-1].value, 2):
            return []
        return [weakest_sentence(document, model, ranked, ("target", "targets"), document.glossary[metric].title)]

    def tables(self, document: Document) -> list[Table]:
        return [self._table(document, model) for model in document.shown_models]

    def row_tables(self, document: Document, model: str, mistakes: int) -> list[Table]:
        return [
            _row_table(document.titled(_LARGEST, model), of_model(self.mistakes, model)[:mistakes]),
            _row_table(f"Rows asked for: {model}", of_model(self.inspected, model)),
        ]

    def sections(self, document: Document) -> list[Section]:
        return [self._target_section(document), self._row_section(document)]

    def _target_section(self, document: Document) -> Section:
        """Build the page's section on each target, with a ranking if some metric lets the targets be compared."""
        question = "Which targets are hardest?"
        if not self.target_scores:
            return Section(question)
        metric = self._comparable_metric()
        panels = [
            Panel(model, [replace(self._table(document, model), is_folded=metric is not None)])
            for model in document.shown_models
        ]
        if metric is None:
            conclusion = "These metrics are in each target's units, so they cannot rank the targets. R² could."
            return Section(question, panels=panels, conclusion=conclusion)
        title = document.glossary[metric].title
        reference = Reference("predicting the mean", 0) if metric == "r2" else None
        figures = figure_for_each(
            document,
            f"{title} by target",
            ranking_caption(len(self.targets), "targets"),
            lambda model: Ranking(
                title, required(self._ranked(document, model, metric), title)[:MOST_RANKED], reference
            ),
        )
        leader = document.shown_models[0]
        ranked = self._ranked(document, leader, metric)
        conclusion = weakest_sentence(document, leader, ranked, ("target", "targets"), title)
        note = f"{title} has no unit, so it can be compared between targets of different scales."
        return Section(question, note, figures, panels=panels, conclusion=conclusion)

    def _row_section(self, document: Document) -> Section:
        """Build the page's section of the rows on which each model is furthest off."""
        question = "Which rows are furthest off?"
        if not (listed := leaders_first(document, self.mistakes)):
            return Section(question)
        worst = listed[0]
        conclusion = largest_error_sentence(
            document, worst, worst.truth, worst.predicted, f" for {quote(worst.target)}"
        )
        note = "Errors are measured in standard deviations of each target, and a row shows the target with the largest."
        panels = [
            Panel(model, [replace(_row_table(document.titled(_LARGEST, model), rows), is_folded=True)])
            for model in document.shown_models
            if (rows := of_model(listed, model))
        ]
        return Section(question, note, panels=panels, conclusion=conclusion)

    def _comparable_metric(self) -> str | None:
        """Name the first of the targets' metrics that has no unit, or return None if all are in the targets' units."""
        return next((score.metric for score in self.target_scores if score.metric not in IN_THE_TARGETS_UNITS), None)

    def _ranked(self, document: Document, model: str, metric: str) -> list[RankedValue]:
        """Return a model's score on each target where it is defined, from the worst, which is marked."""
        scores = [score for score in of_model(self.target_scores, model) if score.metric == metric]
        defined = (score for score in scores if isfinite(score.value))
        scores = sorted(defined, key=lambda score: document.glossary[metric].utility(score.value))
        return [
            RankedValue(
                str(score.target),
                score.value,
                score.low,
                score.high,
                score.value == scores[0].value != scores[-1].value,
            )
            for score in scores
        ]

    def drawing(self, chart: str, document: Document, request: ChartRequest) -> Drawing:
        raise lacking("a single target")

    def per_target_frame(self, model: str) -> pl.DataFrame:
        """Return a row for each target, with each metric's value and its interval as _low and _high."""
        rows: dict[str | int, dict[str, object]] = {target: {"target": target} for target in self.targets}
        for score in of_model(self.target_scores, model):
            name = score.metric
            rows[score.target] |= {name: score.value, f"{name}_low": score.low, f"{name}_high": score.high}
        return pl.DataFrame(list(rows.values()))

    def _table(self, document: Document, model: str) -> Table:
        """Lay out one model's scores with a row for each target. Only the first metric shows its interval."""
        scores = {(score.target, score.metric): score for score in of_model(self.target_scores, model)}
        metrics = list(dict.fromkeys(metric for _, metric in scores))
        targets = self.targets[:_MOST_SHOWN]

        def column(metric: str) -> Iterator[str]:
            listed = [scores[target, metric] for target in targets]
            for score, places in zip(listed, _aligned([say.decimals(score) for score in listed]), strict=True):
                yield say.with_span(score, places) if metric == metrics[0] else say.number(score.value, places)

        rows = [list(cells) for cells in zip(map(str, targets), *map(column, metrics), strict=True)]
        header = ["Target", *(document.glossary[metric].title for metric in metrics)]
        notes = [f"These are the first {_MOST_SHOWN} targets."] if len(self.targets) > _MOST_SHOWN else []
        return Table(document.titled("By target", model), header, rows if metrics else [], notes=notes)


def target_scores(assessment: Assessment, targets: tuple[str | int, ...]) -> Iterator[TargetScore]:
    """Score each target as a regression of its own. A metric of the user's, which is of all, is left out."""
    metrics = [metric.summary.metric for metric in assessment.metrics if isinstance(metric.summary, MeanOverTargets)]
    for index, target in enumerate(targets):
        for model in assessment.models:
            data = assessment.on_own_folds.get(model, assessment).data
            alone = Assessment(target_predictions(data, index), metrics, assessment.settings)
            for metric in metrics:
                estimate = alone.estimate(model, metric)
                yield TargetScore(model, target, metric.name, estimate.value, estimate.low, estimate.high)


def targets_beating_baseline(assessment: Assessment, model: str) -> Iterator[int]:
    """Yield the targets on which a model beats the baseline by the main metric, allowing for how many are tried."""
    summary = assessment.main.summary
    if not isinstance(summary, MeanOverTargets):
        return
    data = assessment.on_own_folds.get(model, assessment).data
    count = data.truth.shape[1]
    for index in range(count):
        alone = Assessment(target_predictions(data, index), [summary.metric], assessment.settings)
        difference = alone.compare(BASELINE, model, summary.metric)
        if difference.verdict == BETTER and difference.p_value * count <= assessment.settings.alpha:
            yield index


def _aligned(places: list[int]) -> list[int]:
    """Return the most of these decimal places for every row, or each row's own if the scales are far apart."""
    if not places or max(places) - min(places) > _MOST_EXTRA_PLACES:
        return places
    return [max(places)] * len(places)


def _row_table(title: str, listed: Sequence[TargetRow]) -> Table:
    needed = [places_for_errors([row.truth, row.predicted], [row.truth - row.predicted]) for row in listed]
    rows = [
        [str(row.place[1]), str(row.target), say.number(row.truth, places), say.number(row.predicted, places)]
        for row, places in zip(listed, _aligned(needed), strict=True)
    ]
    return Table(title, [place_heading(listed), "Worst target", "True", "Predicted"], rows, labels=2)


def listed_rows(
    model: str, scored: Scored, rows: Rows, targets: tuple[str | int, ...], extras: Extras
) -> Iterator[TargetRow]:
    """Yield a record of each of these rows, for the target with the largest scaled residual there."""
    truth = scored.data.truth
    worst_targets = np.abs(scaled_residuals(truth, scored.output, rows)).argmax(axis=1)
    for row, target in zip(rows, worst_targets, strict=True):
        place = listed_row(scored.data, model, row, extras)
        predicted = float(scored.output["values"][row, target])
        yield TargetRow(**place, target=targets[target], truth=float(truth[row, target]), predicted=predicted)


def scaled_residuals(truth: Floats, output: Output, rows: Rows | slice = slice(None)) -> Floats:
    """Return these rows' residuals in standard deviations of each target, so that no target outweighs the others."""
    spread = truth.std(axis=0)
    return np.asarray((truth[rows] - output["values"][rows]) / np.where(spread > 0, spread, 1))
