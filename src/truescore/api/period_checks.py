"""The check of a model's promise on each period in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import nan

import polars as pl
from msgspec.structs import replace as with_fields

from truescore.analysis.judging import FAILS
from truescore.analysis.period_status import (
    AS_EXPECTED,
    NO_LABELS,
    UNEVEN,
    Standard,
    allowing_for_labels,
    can_be_judged,
    combined,
    is_free_of_class_mix,
    shares_in_fall,
)
from truescore.analysis.requirements import RuleResult
from truescore.api.calibration_check import calibration_gap, calibration_verdict
from truescore.api.evaluation import Evaluation
from truescore.api.final_model import FinalModel
from truescore.api.interval_metrics import coverage_metric
from truescore.api.period_changes import (
    class_mix,
    flagged_share,
    has_uneven_labels,
    moved_columns,
    odd_values,
    quoted_cells,
)
from truescore.api.period_store import PeriodStore, StoredPeriod
from truescore.api.predicting import calibrated_on, observed_coverage, promise_evaluation, promised_metrics
from truescore.api.promise import Promise
from truescore.api.verdicts import Outcome
from truescore.document import wording as say
from truescore.document.records import CALIBRATION, PeriodFigure, PeriodRecord, PromisedFigure
from truescore.errors import InputError, in_sentence
from truescore.formulas.metric import Metric
from truescore.inference.estimate import BETTER, WORSE, Estimate

# A window takes in earlier periods until it has two periods and this many labelled rows, or spans a quarter of a year.
_WINDOW_ROWS = 1000
# A period with more labelled rows gains nothing from a window.
_AMPLE_ROWS = 20_000
# Some metrics are biased on fewer rows, so those estimates are no reference for later periods.
_LEAST_REFERENCE_ROWS = 100
# The test of calibration takes its residuals as normal, far out in their tails.
_LEAST_CALIBRATION_ROWS = 30


@dataclass(frozen=True)
class _Window:
    """The main metric on a run of periods, from the position `first` on."""

    first: int
    rows: int
    estimate: Estimate


def promised_figures(model: FinalModel, promise: Promise, evaluation: Evaluation) -> Iterator[PromisedFigure]:
    """Yield what each period is checked against, the main metric first."""
    coverage = [coverage_metric(promise.interval)] if promise.interval else []
    for metric in [*judged_metrics(promise), *coverage]:
        promised = promise.expected[metric.name]
        yield PromisedFigure(metric.name, metric.title, promised.value, promised.low, promised.high)
    for result in evaluation.check(promise.rule) if promise.rule else ():
        yield PromisedFigure(result.rule, f"The certified rule {result.rule}", result.bar, nan, nan)
    if model.calibrator is not None:
        yield PromisedFigure(CALIBRATION, "Calibration", 0.0, nan, nan)


def judged_metrics(promise: Promise) -> list[Metric]:
    """Return the promised metrics that can be better or worse, the main one first."""
    metrics = {metric.name: metric for metric in promised_metrics(promise) if not metric.is_neutral}
    # The study's main metric is expected first. Where it cannot be checked, the first checked metric stands in.
    main = next((name for name in (*list(promise.expected)[:1], *promise.checked) if name in metrics), None)
    return sorted(metrics.values(), key=lambda metric: metric.name != main)


@dataclass
class PeriodChecker:
    """Checks the periods in time order, and remembers of each what later periods are compared with."""

    model: FinalModel
    promise: Promise
    store: PeriodStore
    promised: Sequence[PromisedFigure]
    standard: Standard
    rules: Sequence[str]
    # These are the periods so far whose labels can measure the main metric, and the window that ends with each.
    _usable: list[StoredPeriod] = field(default_factory=list)
    _windows: list[_Window] = field(default_factory=list)
    # These are positions in `_usable` that had a part in an alarm, and so are no reference.
    _alarmed: set[int] = field(default_factory=set)

    def check(self, period: StoredPeriod) -> PeriodRecord:
        """Return all that is found of the next period."""
        promise = self.promise
        sample, features = self.store.sample(period)
        moved = moved_columns(promise, features)
        odd = list(odd_values(promise, period, sample, features))
        record = PeriodRecord(
            period.name,
            period.start.isoformat(),
            period.rows,
            period.labelled,
            NO_LABELS,
            tuple(PeriodFigure(figure.metric, nan, nan, nan, NO_LABELS) for figure in self.promised),
            moved=moved,
            odd_values=tuple(sentence for sentence, _ in odd),
            private=quoted_cells(moved, odd),
            flagged=flagged_share(promise, period),
        )
        if not period.labelled:
            return record
        table = self.store.labelled([period])
        mix = class_mix(promise, table)
        is_uneven = has_uneven_labels(promise, period, sample, mix)
        record = with_fields(record, class_mix=mix, has_uneven_labels=is_uneven)
        try:
            evaluation = self._evaluated(table)
        except InputError as error:
            raise InputError(f"The rows of {period.name} cannot be scored. {error}", argument=error.argument) from None
        figures = tuple(self._figures(period, table, evaluation, is_uneven))
        results = allowing_for_labels(evaluation.check(self.rules), is_uneven) if self.rules else []
        return with_fields(record, status=_status(figures), figures=figures, requirements=tuple(results))

    def _evaluated(self, table: pl.DataFrame | pl.LazyFrame) -> Evaluation:
        return promise_evaluation(self.model, self.promise, table, judged_metrics(self.promise))

    def _figures(
        self, period: StoredPeriod, table: pl.DataFrame | pl.LazyFrame, evaluation: Evaluation, is_uneven: bool
    ) -> Iterator[PeriodFigure]:
        """Yield the period's figure for each part of the promise."""
        promise = self.promise
        estimates = {metric: evaluation[metric] for metric in judged_metrics(promise)}
        estimates |= observed_coverage(self.model, promise, table)
        for position, (metric, observed) in enumerate(estimates.items()):
            if is_uneven and not is_free_of_class_mix(metric.name):
                yield _figure(metric.name, observed, NO_LABELS, UNEVEN)
            elif position == 0:
                yield self._main_figure(period, metric, observed)
            else:
                yield self._against_promise(metric, observed, is_main=False)
        for result in allowing_for_labels(evaluation.check(promise.rule), is_uneven) if promise.rule else ():
            yield self._certified_figure(result)
        if self.model.calibrator is not None:
            if isinstance(table, pl.LazyFrame):
                # The noise of the calibration's own rows is far larger than what thinning adds.
                evaluation = self._evaluated(self.store.thinned(period))
            yield self._calibration_figure(evaluation, is_uneven)

    def _against_promise(self, metric: Metric, observed: Estimate, is_main: bool) -> PeriodFigure:
        promised = self.promise.expected[metric.name]
        if not can_be_judged(observed) or not can_be_judged(promised):
            reason = observed.reason or promised.reason or "the promise has no range"
            return _figure(metric.name, observed, NO_LABELS, reason)
        status = self.standard.status(metric, observed, promised, is_main)
        evidence = None if status == AS_EXPECTED else f"{metric.title} {_against(observed, promised)}."
        return _figure(metric.name, observed, status, evidence)

    def _main_figure(self, period: StoredPeriod, metric: Metric, alone: Estimate) -> PeriodFigure:
        """Judge the main metric on the period alone and on its window, against the promise and the earlier periods."""
        self._usable.append(period)
        last = len(self._windows)
        single = _Window(last, period.labelled, alone)
        self._windows.append(window := self._window(metric) or single)
        figure = self._against_promise(metric, alone, is_main=True)
        if figure.status == WORSE:
            self._alarmed.add(last)
        if figure.status != AS_EXPECTED:
            return figure
        for tested in dict.fromkeys([single, window]):
            if evidence := self._fall(metric, single, tested):
                self._alarmed.update(range(tested.first, last + 1))
                since = self._usable[tested.first].name if tested is not single else None
                return with_fields(figure, status=WORSE, reason=evidence, pooled_since=since)
        return figure

    def _window(self, metric: Metric) -> _Window | None:
        """Evaluate the latest period together with those just before it, or return None if that would add nothing."""
        recent = self._usable[-max(self.standard.periods_a_year // 4, 2) :]
        pooled: list[StoredPeriod] = []
        for period in reversed(recent):
            is_enough = len(pooled) > 1 and sum(part.labelled for part in pooled) >= _WINDOW_ROWS
            if is_enough or period.labelled > _AMPLE_ROWS:
                break
            pooled.insert(0, period)
        if len(pooled) < 2:
            return None
        table = self.store.labelled(pooled)
        evaluation = promise_evaluation(self.model, self.promise, table, [metric])
        return _Window(len(self._usable) - len(pooled), sum(part.labelled for part in pooled), evaluation[metric])

    def _fall(self, metric: Metric, single: _Window, tested: _Window) -> str | None:
        """Return the evidence if `tested` is short of the promise or of earlier periods, and `single` agrees."""
        promised = self.promise.expected[metric.name]
        observed = tested.estimate
        is_pooled = tested is not single
        if not can_be_judged(observed):
            return None
        subject = metric.title
        if is_pooled:
            names = self._usable[tested.first].name, self._usable[-1].name
            subject = f"Over {' to '.join(names)} together, {in_sentence(metric.title)}"
        is_minor = 4 * single.rows < tested.rows

        def is_borne_out(reference: Estimate) -> bool:
            return shares_in_fall(metric, single.estimate, observed, reference, is_minor)

        if self.standard.status(metric, observed, promised, True, is_pooled) == WORSE and is_borne_out(promised):
            return f"{subject} {_against(observed, promised)}."
        earlier = self._earlier(tested.first)
        if earlier and self.standard.has_fallen(metric, observed, earlier, promised, is_pooled):
            before = say.with_span(earlier, say.decimals(observed, promised))
            evidence = f"{subject} {_against(observed, promised)}, and {before} in earlier periods."
            return evidence if is_borne_out(earlier) else None
        return None

    def _earlier(self, before: int) -> Estimate | None:
        """Return the main metric over up to a year of sound periods before this position, or None if there are none."""
        windows: list[_Window] = []
        last = before - 1
        periods = 0
        while last >= 0 and periods < self.standard.periods_a_year:
            window = self._windows[last]
            is_sound = self._alarmed.isdisjoint(range(window.first, last + 1))
            if is_sound and window.rows >= _LEAST_REFERENCE_ROWS and can_be_judged(window.estimate):
                windows.append(window)
                periods += last + 1 - window.first
                last = window.first
            last -= 1
        if not windows:
            return None
        estimates = [window.estimate for window in windows]
        return combined(estimates, [window.rows for window in windows], self.promise.groups is not None)

    def _certified_figure(self, result: RuleResult) -> PeriodFigure:
        """Judge the certified rule. Its bar is exact, so only the period's error counts."""
        observed = Estimate(result.value, result.low, result.high)
        if not can_be_judged(observed) or result.reason == UNEVEN:
            return _figure(result.rule, observed, NO_LABELS, result.reason)
        bar = Estimate(result.bar, result.bar, result.bar)
        if result.result == FAILS and self.standard.are_apart(observed, bar, self.standard.for_other_check):
            evidence = f"The certified rule {result.rule} is broken: {result.metric} is {say.with_span(result)}."
            return _figure(result.rule, observed, WORSE, evidence)
        return _figure(result.rule, observed, AS_EXPECTED, None)

    def _calibration_figure(self, evaluation: Evaluation, is_uneven: bool) -> PeriodFigure:
        data = evaluation._source.assessment.data
        gap = calibration_gap(data, self.promise.confidence)
        if is_uneven:
            return _figure(CALIBRATION, gap, NO_LABELS, UNEVEN)
        if data.rows < _LEAST_CALIBRATION_ROWS:
            return _figure(CALIBRATION, gap, NO_LABELS, f"the test needs {_LEAST_CALIBRATION_ROWS} labelled rows")
        verdict = calibration_verdict(data, calibrated_on(self.promise, len(data)), self.standard.for_other_check)
        is_broken = verdict.outcome is Outcome.BROKEN
        return _figure(CALIBRATION, gap, WORSE if is_broken else AS_EXPECTED, verdict.sentence if is_broken else None)


def _figure(metric: str, estimate: Estimate, status: str, reason: str | None) -> PeriodFigure:
    return PeriodFigure(metric, estimate.value, estimate.low, estimate.high, status, reason)


def _against(observed: Estimate, promised: Estimate) -> str:
    places = say.decimals(observed, promised)
    return f"is {say.with_span(observed, places)}, against the promised {say.with_span(promised, places)}"


def _status(figures: Sequence[PeriodFigure]) -> str:
    """Return a period's status: worse if any figure is, better if the main metric is, and else as expected."""
    statuses = [figure.status for figure in figures]
    if WORSE in statuses:
        return WORSE
    if set(statuses) == {NO_LABELS}:
        return NO_LABELS
    return BETTER if statuses[0] == BETTER else AS_EXPECTED
