"""`result.plot`: the page's charts on matplotlib axes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

from matplotlib.axes import Axes
from msgspec.structs import replace as with_fields

from truescore.api.chart_files import save_charts
from truescore.api.sources import ResultSource
from truescore.api.types import FilePath, Normalize, positions_of
from truescore.data.memo import cached_property
from truescore.document.across import across_records, omissions, pooled_record
from truescore.document.details import ChartRequest, Extras, Report, required
from truescore.document.sections import CriticalDifference
from truescore.errors import InputError, check_choice, check_whole
from truescore.report.chapters.periods import timeline
from truescore.report.charts import drawings, estimates, forest, search, weak_spots
from truescore.report.charts.critical_difference import height_of
from truescore.report.charts.printing import SIZE, PrintFigure
from truescore.tasks.clinical.records import clinical_records_of
from truescore.tasks.items.ranks import MEAN_RANK


def _axes(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    """Return the given axes, or else those of a new figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained", FigureClass=PrintFigure)[1]


class Plots:
    """The charts of a result. Each method draws on `ax`, or on new axes, and returns them.

    A chart of one model defaults to the first.
    """

    def __init__(self, source: ResultSource) -> None:
        self._source = source

    @cached_property
    def _report(self) -> Report:
        """The result's report, with the data for its charts."""
        return self._source.report(Extras(has_charts=True))

    def _draw_from_document(self, draw: Callable[..., None], ax: Axes | None, *arguments: object) -> Axes:
        """Call `draw` with the axes, the result's document and any further arguments, and return the axes."""
        draw(ax := _axes(ax), self._source.document, *arguments)
        return ax

    def _draw_for_task(self, chart: str, ax: Axes | None, request: ChartRequest, report: Report | None = None) -> Axes:
        """Draw the chart of this name that the task's details supply, and return the axes."""
        report = report or self._report
        drawing = report.details.drawing(chart, report.document, request)
        drawings.draw(ax := _axes(ax), drawing)
        return ax

    def save(self, folder: FilePath, *, across: str | None = None) -> list[Path]:
        """Write every chart that this result has into a folder, as PDF and as SVG, and return the files' paths.

        A chart of one model is written for each model. `across` adds a forest plot of each key metric.
        """
        return save_charts(self, self._source.report(Extras(across=across)).document, folder)

    def intervals(self, ax: Axes | None = None, *, metric: str | None = None) -> Axes:
        """Draw each model's value and interval on one metric, against the baseline."""
        return self._draw_from_document(estimates.intervals, ax, metric)

    def timeline(self, ax: Axes | None = None, *, metric: str | None = None) -> Axes:
        """Draw a monitored model's main metric in each period against its promise, or another checked metric."""
        record = required(self._source.document.monitoring, "the periods of `monitor`")
        names = [promised.metric for promised in record.promised]
        check_choice("metric", metric or names[0], names)
        drawings.draw(ax := _axes(ax), timeline(record, names.index(metric or names[0])))
        return ax

    def slices(self, ax: Axes | None = None, *, model: str | None = None, n: int = 20) -> Axes:
        """Draw the main metric on the worst slices. A flagged slice says "weak"."""
        return self._draw_from_document(estimates.slices, ax, model, n)

    def weak_spots(self, ax: Axes | None = None, *, model: str | None = None, n: int = weak_spots.MOST_DRAWN) -> Axes:
        """Draw the `n` worst weak spots that `explore` found, of all models by default, each against the other rows."""
        check_whole("n", n, 1)
        ax = _axes(ax, weak_spots.size_of(self._source.document, n))
        return self._draw_from_document(weak_spots.weak_spots, ax, model, n)

    def forest(self, by: str, ax: Axes | None = None, *, model: str | None = None, metric: str | None = None) -> Axes:
        """Draw each site of the column `by`, the pooled average as a diamond, and the range for a new site."""
        document = with_fields(self._source.document, across=across_records(self._source.document, by))
        name = self._source.scores.name_of(metric or document.main_metric)
        model = document.chosen_models(model)[0]
        record = required(pooled_record(document, model, name), f"{name} of {model} among the evaluated metrics")
        if record.reason:
            raise InputError(f"{document.glossary[name].title} has no forest plot. {omissions(record)}")
        forest.forest(ax := _axes(ax, forest.size_of(document, record)), document, record)
        return ax

    def confusion_matrix(
        self, ax: Axes | None = None, *, model: str | None = None, normalize: Normalize = None
    ) -> Axes:
        """Draw one model's confusion matrix, or the baseline's."""
        return self._draw_for_task("confusion_matrix", ax, ChartRequest(model, normalize))

    def roc(self, ax: Axes | None = None, *, model: str | None = None) -> Axes:
        """Draw ROC curves with the chance line. A dot marks where each model's labels stand."""
        return self._draw_for_task("roc", ax, ChartRequest(model))

    def precision_recall(self, ax: Axes | None = None, *, model: str | None = None) -> Axes:
        """Draw precision against recall, with the chance line. A dot marks where each model's labels stand."""
        return self._draw_for_task("precision_recall", ax, ChartRequest(model))

    def thresholds(self, ax: Axes | None = None, *, model: str | None = None) -> Axes:
        """Draw precision, recall and specificity at each threshold."""
        return self._draw_for_task("thresholds", ax, ChartRequest(model))

    def lift(self, ax: Axes | None = None, *, model: str | None = None) -> Axes:
        """Draw how many times more positives the top share of rows holds than chance would give."""
        return self._draw_for_task("lift", ax, ChartRequest(model))

    def scores(self, ax: Axes | None = None, *, model: str | None = None) -> Axes:
        """Draw how each class's scores are spread."""
        return self._draw_for_task("scores", ax, ChartRequest(model))

    def labels(self, ax: Axes | None = None, *, model: str | None = None) -> Axes:
        """Draw each label's F1 against the rows that have it, for a multilabel task."""
        return self._draw_for_task("labels", ax, ChartRequest(model))

    def differences(self, ax: Axes | None = None) -> Axes:
        """Draw the two leading models' difference on each item or query, in order, for item scores and retrieval."""
        return self._draw_for_task("differences", ax, ChartRequest())

    def critical_difference(self, ax: Axes | None = None) -> Axes:
        """Draw the models' mean ranks, with a bar across each group of models that cannot be told apart."""
        required(MEAN_RANK in self._source.document.glossary, f"the metric {MEAN_RANK}")
        chart = self._report.details.drawing("critical_difference", self._report.document, ChartRequest())
        assert isinstance(chart, CriticalDifference)
        drawings.draw(ax := _axes(ax, (SIZE[0], height_of(chart))), chart)
        return ax

    def coverage(self, ax: Axes | None = None, *, model: str | None = None) -> Axes:
        """Draw the share of the truth at or below each quantile of a forecast, against that quantile's level."""
        return self._draw_for_task("coverage", ax, ChartRequest(model))

    def horizons(self, ax: Axes | None = None, *, model: str | None = None, metric: str | None = None) -> Axes:
        """Draw a forecast's main metric by horizon, or for survival any `metric` at its horizons, such as "roc_auc"."""
        return self._draw_for_task("horizons", ax, ChartRequest(model, metric=metric))

    def kaplan_meier(self, ax: Axes | None = None, *, model: str | None = None) -> Axes:
        """Draw one survival model's Kaplan-Meier curves by risk group, above the numbers at risk.

        With competing events, the curves are the Aalen-Johansen cumulative incidence.
        """
        required(self._source.document.task == "survival", "times to an event")
        return self._draw_for_task("kaplan_meier", ax, ChartRequest(model))

    def bands(self, ax: Axes | None = None, *, model: str | None = None) -> Axes:
        """Draw the first series of a forecast, with a model's widest interval."""
        return self._draw_for_task("bands", ax, ChartRequest(model))

    def calibration(self, ax: Axes | None = None, *, model: str | None = None, horizon: float | None = None) -> Axes:
        """Draw observed rates against stated probabilities. On the diagonal, those can be taken at their word.

        With a clinical metric it is a smooth curve with its band, above the spread of the risks. For survival,
        `horizon` defaults to the last.
        """
        return self._draw_for_task("calibration", ax, ChartRequest(model, horizon=horizon))

    def decision_curve(self, ax: Axes | None = None, *, model: str | None = None, horizon: float | None = None) -> Axes:
        """Draw net benefit at each risk threshold, beside treating all and treating none.

        For survival, `horizon` defaults to the last.
        """
        report = self._source.report(Extras(has_decision_curve=True))
        clinical_records_of(report.details, "This chart")
        return self._draw_for_task("decision_curve", ax, ChartRequest(model, horizon=horizon), report)

    def predicted_vs_actual(self, ax: Axes | None = None, *, model: str | None = None) -> Axes:
        """Draw actual against predicted values: a sample of the rows, and the ten largest errors."""
        return self._draw_for_task("predicted_vs_actual", ax, ChartRequest(model))

    def residuals(self, ax: Axes | None = None, *, model: str | None = None) -> Axes:
        """Draw residuals against predictions: a sample of the rows, and the ten largest errors.

        A trend or a funnel is what the model misses.
        """
        return self._draw_for_task("residuals", ax, ChartRequest(model))

    def residual_histogram(self, ax: Axes | None = None, *, model: str | None = None) -> Axes:
        """Draw how the residuals of all rows are spread."""
        return self._draw_for_task("residual_histogram", ax, ChartRequest(model))

    def mistakes(self, ax: Axes | None = None, *, model: str | None = None, n: int = 3) -> Axes:
        """Draw the class probabilities of the most confident mistakes."""
        return self._draw_for_task("mistakes", ax, ChartRequest(model, n=n))

    def splits(self, ax: Axes | None = None) -> Axes:
        """Draw which rows train and which test, in the first ten splits."""
        return self._draw_from_document(estimates.splits, ax)

    def folds(self, ax: Axes | None = None) -> Axes:
        """Draw each model's score in each fold, and the score reported."""
        return self._draw_from_document(estimates.folds, ax)

    def learning_curve(self, ax: Axes | None = None) -> Axes:
        """Draw the main metric by training size: solid on new rows, dotted on the training rows."""
        return self._draw_from_document(estimates.learning_curve, ax)

    def heatmap(self, ax: Axes | None = None, *, x: str | None = None, y: str | None = None) -> Axes:
        """Draw the tuning score over two parameters, at the best of any others. The winner is framed."""
        return self._draw_from_document(search.heatmap, ax, x, y)

    def validation_curve(self, ax: Axes | None = None, *, parameter: str | None = None) -> Axes:
        """Draw the tuning score along one parameter: the best candidate at each value, with its spread over folds."""
        return self._draw_from_document(search.validation_curve, ax, parameter)

    def candidates(self, ax: Axes | None = None, *, n: int = 12) -> Axes:
        """Draw the leading candidates' fold scores, with their mean and spread. The winner is ringed."""
        return self._draw_from_document(search.candidates, ax, n)

    def race(self, ax: Axes | None = None) -> Axes:
        """Draw how far each candidate was behind the leader after each round, until it was dropped."""
        return self._draw_from_document(search.race, ax)

    def train_vs_validation(self, ax: Axes | None = None) -> Axes:
        """Draw each candidate's score on its training rows and on new ones. Far from the line, it has memorised."""
        return self._draw_from_document(search.train_vs_validation, ax)

    def expected(self, ax: Axes | None = None) -> Axes:
        """Draw the winner's tuning score beside the score to expect on new data."""
        return self._draw_from_document(search.expected, ax)

    def probabilities(self, rows: int | Iterable[int], ax: Axes | None = None, *, model: str | None = None) -> Axes:
        """Draw the class probabilities of any rows, given by their positions in the input."""
        report = self._source.report(Extras(inspected=positions_of(rows)))
        return self._draw_for_task("probabilities", ax, ChartRequest(model), report)
