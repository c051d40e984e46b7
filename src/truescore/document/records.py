"""The typed schema of a result. Its fields are the keys of the JSON format; see docs/json.md."""

from dataclasses import fields, replace
from math import inf, isnan, nan
from typing import Any, Literal, TypeAlias, TypeVar

from msgspec import Struct

from truescore.analysis.findings import Finding
from truescore.analysis.gate import Gate
from truescore.analysis.leaderboard import Dissent, Standing
from truescore.analysis.period_status import NO_LABELS
from truescore.analysis.pilots import Pilot
from truescore.analysis.recipes import Recipe, Uncertainty
from truescore.analysis.requirements import RuleResult
from truescore.analysis.upsets import Upset
from truescore.analysis.weak_spots.records import Exploration
from truescore.data.labels import Label
from truescore.errors import check_choice
from truescore.inference.estimate import WORSE, Difference, Estimate, Number

FORMAT = 1
# These are the methods of a search's expected score. Stored results are told apart by these very words.
BY_NESTING = "nested cross-validation"
HELD_OUT = "a held-out test part"
CORRECTED = "bootstrap bias correction"
# A final model with prediction intervals promises these two figures beside its metrics.
COVERAGE = "coverage"
MEAN_WIDTH = "mean_width"
ResultType: TypeAlias = Literal["evaluation", "threshold", "cross-validation", "search", "monitoring"]
# Monitoring lists the check of calibration under this name, beside the metrics.
CALIBRATION = "calibration"
Best: TypeAlias = Literal["higher", "lower", "target", "neither"]
# A candidate's settings, as far as JSON can hold them.
Params: TypeAlias = dict[str, Any]
_DEFAULT_THRESHOLDS = {"probability": 0.5, "logit": 0.0, "margin": 0.0}
Measured = TypeVar("Measured", Estimate, Difference)


class Record(Struct, frozen=True, omit_defaults=True):
    """The base of the JSON's records. A field that has a default is left out of the JSON while it holds that."""


class UnitCount(Record, frozen=True):
    """How many independent clusters the rows form, and what they are, such as "groups"."""

    kind: str
    count: int


class ModelRecord(Record, frozen=True):
    """A model's name, the type of its scores, and the threshold that turns them into labels."""

    name: str
    score_type: str | None
    threshold: Number | None


class GlossaryEntry(Record, frozen=True):
    """What a reader needs to know of a metric. It is `gameable` if a constant prediction can make it perfect."""

    title: str
    best: Best
    explanation: str
    gameable: bool
    target: float | None = None
    # The least and the greatest value that the metric can take, with None where there is no such value.
    bounds: tuple[float | None, float | None] | None = None
    # The output that it is computed from, such as "labels" or "scores". Releases 0.1 and 0.2 did not record it.
    reads: str | None = None
    # It is a default metric that the short output leaves out.
    is_minor: bool = False

    @property
    def limits(self) -> tuple[float, float] | None:
        """The bounds as numbers, or None in a result of a release that did not record them."""
        if self.bounds is None:
            return None
        least, most = self.bounds
        return -inf if least is None else least, inf if most is None else most

    def utility(self, value: float) -> float:
        """Return a value of this metric on a scale where higher is better."""
        if self.target is not None:
            return -abs(value - self.target)
        return value if self.best == "higher" else -value


class MetricRecord(Record, frozen=True):
    """One model's value on one metric, with its interval or the reason why it has none."""

    model: str
    metric: str
    value: Number
    low: Number
    high: Number
    method: str
    reason: str | None
    grade: str | None = None


class ComparisonRecord(Record, frozen=True):
    """The difference `model` minus `reference` on one metric, with its interval, test and verdict."""

    reference: str
    model: str
    metric: str
    value: Number
    low: Number
    high: Number
    p_value: Number
    verdict: str
    p_adjusted: Number
    rows_needed: int | None
    method: str
    reason: str | None
    low_adjusted: float | None = None
    high_adjusted: float | None = None


class SliceRecord(Record, frozen=True):
    """One model's estimate of one metric on the rows for which the column `by` has the value `slice`."""

    by: str
    slice: str
    rows: int
    model: str
    metric: str
    value: Number
    low: Number
    high: Number
    method: str
    reason: str | None
    # Both are true only for the main metric.
    flagged: bool
    judged: bool
    # With importance weights: the total weight of its rows, where the mean weight of all rows is 1.
    weight: float | None = None
    # The standard error by which `across` weighs the slice. It is None where the slice cannot be pooled.
    standard_error: float | None = None


class SharedError(Record, frozen=True):
    """The standard error that all slices of a column have in common, through groups, times or training rows."""

    by: str
    model: str
    metric: str
    value: float


class SlicePooling(Record, frozen=True):
    """What `across` needs besides the slices' records."""

    # Each metric that can be pooled has the range that sets its scale, with None where there is no such end.
    ranges: dict[str, tuple[float | None, float | None]]
    shared_errors: tuple[SharedError, ...] = ()


class AcrossRecord(Record, frozen=True, omit_defaults=False):
    """One model's metric pooled over the slices of the column `by`, and the range to expect at a new site."""

    by: str
    model: str
    metric: str
    value: Number = nan
    low: Number = nan
    high: Number = nan
    new_low: Number = nan
    new_high: Number = nan
    # The number of sites that were pooled, and on which scale: "logit", "log" or "plain".
    sites: int = 0
    scale: str | None = None
    # Each site that was left out has its reason.
    left_out: dict[str, str] = {}
    # This says why nothing was pooled.
    reason: str | None = None

    @property
    def at_a_new_site(self) -> Estimate:
        """The pooled value with the range for a new site as its interval."""
        return Estimate(self.value, self.new_low, self.new_high)


class ThresholdRecord(Record, frozen=True):
    """The threshold that was chosen for a goal. Its value is None if none could be certified."""

    value: float | None
    reason: str | None
    goal: str
    certified: bool
    uncertified: float
    rows_needed: int | None
    expected: Estimate | None = None
    # For a rule: the least value of the main metric that it allows.
    bar: float | None = None
    # The share of rows that was to be flagged.
    share: float | None = None
    # `value`, or else `uncertified`, in the fewest digits that make the same decisions on these rows.
    short: float | None = None

    @property
    def printed(self) -> str:
        """The threshold at which the rows were assessed, as every output writes it."""
        return repr(next(cut for cut in (self.short, self.value, self.uncertified) if cut is not None))


class SplitDiagram(Record, frozen=True):
    """The data for the chart of which rows train and which test in each split."""

    order: str
    # For each split, a letter for each of a sample of rows: t trains, x tests, and a dot does neither.
    rows: list[str]


class FoldRecord(Record, frozen=True):
    model: str
    fold: int
    scores: dict[str, Number]


class LearningPoint(Record, frozen=True):
    """A model's training and test scores when it is fitted on so many rows."""

    model: str
    rows: int
    train: Number
    test: Number


class WarningRecord(Record, frozen=True):
    """A warning that fitting raised, and in how many fits."""

    message: str
    fits: int


class CrossValidationRecord(Record, frozen=True):
    description: str
    splits: int
    diagram: SplitDiagram
    folds: tuple[FoldRecord, ...] = ()
    # The main metric by model: on its training rows, under random splits, and on a validation part.
    training: dict[str, Number] | None = None
    row_wise: dict[str, Number] | None = None
    validation: dict[str, Number] | None = None
    learning_curve: tuple[LearningPoint, ...] = ()
    warnings: tuple[WarningRecord, ...] = ()
    # The codes of the leak checks that ran and found nothing.
    checks_passed: tuple[str, ...] | None = None


class FitCount(Record, frozen=True):
    """How many fits a search ran and reused: one per candidate and training set, however much work they shared."""

    run: int
    reused: int


class CandidateRecord(Record, frozen=True):
    """One set of parameters that a search tried, with its tuning scores."""

    params: Params
    score: Number
    std: Number
    rank: int | None
    train_score: Number
    tied_with_best: bool
    chosen: bool
    error: str | None
    folds: list[Number]
    # In a race: how far it was behind the leader after each round that it ran.
    race: tuple[Number, ...] = ()


class OuterFold(Record, frozen=True):
    """The parameters that won within one outer fold of a nested search, and their score on that fold."""

    fold: int
    params: Params
    score: Number


class Term(Record, frozen=True):
    """A model's coefficient or built-in importance for one column, or for one category (`level`) of it."""

    column: str
    level: str | None
    value: Number


class Importances(Record, frozen=True):
    """The chosen model's coefficients or built-in importances, as `kind` says."""

    kind: str
    terms: list[Term]
    # Without this, coefficients are of the columns as a pipeline's earlier steps left them.
    per_unit: bool = False


class SearchRecord(Record, frozen=True):
    best_params: Params
    tuning_score: Number
    expected: Estimate
    fits: FitCount
    rule: str
    candidates: list[CandidateRecord]
    outer_folds: list[OuterFold]
    importances: Importances | None = None
    # The winner's name or class. Releases 0.1 and 0.2 did not record it.
    model: str | None = None

    @property
    def is_race(self) -> bool:
        """Whether the candidates ran in rounds, after each of which the worst were dropped."""
        return any(candidate.race for candidate in self.candidates)


class ColumnImportance(Record, frozen=True):
    """How much worse the main metric is on held-out rows, with this column's values swapped for other rows'."""

    model: str
    column: str
    value: Number
    low: Number
    high: Number


class Expectation(Record, frozen=True):
    """The value of one metric to expect of the final model on new data, with its interval."""

    metric: str
    title: str
    value: Number
    low: Number
    high: Number


class FinalModelRecord(Record, frozen=True):
    """What `finalize` made. Where it could certify nothing there is only the summary, which says why."""

    summary: str
    threshold: float | None = None
    # This says how the model was fitted and measured.
    method: str = ""
    expected: tuple[Expectation, ...] = ()
    # These three give its name and settings, say whether those won the search, and state its threshold's goal.
    model: str | None = None
    is_winner: bool = True
    goal: str | None = None
    # Where its threshold falls among new scores partly by chance, the metrics of labels have intervals at this level.
    strict_confidence: float | None = None
    # It was measured by cross-validation on the rows that also chose its settings, and not on held-out rows.
    is_cross_validated: bool = False
    # It gives prediction intervals at this level, whose coverage and mean width are among the `expected`.
    interval: float | None = None


class PromisedFigure(Record, frozen=True):
    """One part of a promise: a metric with its range, a certified rule with its bar, or calibration with no gap."""

    metric: str
    title: str
    value: Number
    low: Number
    high: Number


class PeriodFigure(Record, frozen=True):
    """One period's estimate for one part of a promise. `reason` holds the evidence for its status, or the obstacle."""

    metric: str
    value: Number
    low: Number
    high: Number
    status: str
    reason: str | None = None
    # Where the evidence comes from several periods together, this is the first of them.
    pooled_since: str | None = None


class MovedColumn(Record, frozen=True):
    """A column that is far from training. `change` follows its name in a sentence."""

    column: str
    change: str


class ShareChange(Record, frozen=True):
    """A class's share of a period's rows, where that differs from the `usual` share."""

    label: Label
    share: float
    usual: float


class PeriodRecord(Record, frozen=True):
    """All that was found of one period. It has a figure for each part of the promise, in the same order."""

    period: str
    start: str
    rows: int
    labelled: int
    status: str
    figures: tuple[PeriodFigure, ...]
    moved: tuple[MovedColumn, ...] = ()
    odd_values: tuple[str, ...] = ()
    # These are the shares of a true class and of the flagged rows, where they have changed.
    class_mix: ShareChange | None = None
    flagged: ShareChange | None = None
    has_uneven_labels: bool = False
    requirements: tuple[RuleResult, ...] = ()
    # These parts of `moved` and `odd_values` quote cells, so the page leaves them out.
    private: tuple[str, ...] = ()


class MonitoringRecord(Record, frozen=True):
    """A model's promise, and the periods in time order. The rest of the document is about all labelled rows."""

    every: str
    time: str
    promised: tuple[PromisedFigure, ...]
    periods: tuple[PeriodRecord, ...]
    # The table has the target's column, and the model has a record of its training columns.
    has_target: bool
    has_profile: bool
    # A loaded result judges rules on these figures of the latest period.
    latest_metrics: tuple[MetricRecord, ...] = ()
    latest_comparisons: tuple[ComparisonRecord, ...] = ()

    @property
    def latest(self) -> PeriodRecord | None:
        """The latest period whose labels can judge some part of the promise, or None if no period's can."""
        return next((period for period in reversed(self.periods) if period.status != NO_LABELS), None)

    @property
    def unresolved(self) -> PeriodRecord | None:
        """The last period that broke a part of the promise which no later period could judge, if there is any."""
        judged_later: set[str] = set()
        for period in reversed(self.periods):
            if any(figure.status == WORSE and figure.metric not in judged_later for figure in period.figures):
                return period
            judged_later |= {figure.metric for figure in period.figures if figure.status != NO_LABELS}
        return None

    @property
    def ruled(self) -> PeriodRecord | None:
        """The period on which rules are judged: `latest`, or else the last period with any label."""
        return self.latest or next((period for period in reversed(self.periods) if period.labelled), None)


class Provenance(Record, frozen=True):
    """What it takes to reproduce a result."""

    versions: dict[str, str]
    seed: int
    data_hash: str
    call: str
    command: str | None = None


class Document(Record, frozen=True):
    """The part of a result that every task has. Each task adds its `Details`."""

    format: int
    kind: ResultType
    summary: str
    task: str
    rows: int
    confidence: float
    intervals: str | None
    units: UnitCount
    weighted: bool
    main_metric: str
    models: tuple[ModelRecord, ...]
    glossary: dict[str, GlossaryEntry]
    notes: tuple[str, ...]
    metrics: tuple[MetricRecord, ...]
    findings: tuple[Finding, ...]
    comparisons: tuple[ComparisonRecord, ...] = ()
    requirements: tuple[RuleResult, ...] = ()
    slices: tuple[SliceRecord, ...] = ()
    threshold: ThresholdRecord | None = None
    cross_validation: CrossValidationRecord | None = None
    search: SearchRecord | None = None
    provenance: Provenance | None = None
    target: str | None = None
    leaderboard: tuple[Standing, ...] = ()
    dissent: tuple[Dissent, ...] = ()
    # These compare models of which neither is the first.
    other_comparisons: tuple[ComparisonRecord, ...] = ()
    # This describes the metrics that slices show beside the main one.
    slice_glossary: dict[str, GlossaryEntry] = {}
    gate: Gate | None = None
    column_importances: tuple[ColumnImportance, ...] = ()
    final_model: FinalModelRecord | None = None
    # This is None where the baseline is the best constant.
    baseline: Literal["given", "none"] | None = None
    baseline_model: str | None = None
    # What one row is called, and many.
    row_names: tuple[str, str] = ("row", "rows")
    # Where rows go together in several ways, these count the clusters of the other factors.
    other_units: tuple[UnitCount, ...] = ()
    # The number of folds, where each metric is a mean over folds unless its `reason` says that it is pooled.
    folds: int | None = None
    # Unlike `dissent`, these allow for the number of metrics. Releases 0.1 and 0.2 did not record them.
    second_opinions: tuple[Dissent, ...] | None = None
    # What sentences call a back-test's baseline, such as "the naive forecast".
    baseline_name: str | None = None
    # Each rival minus the leader, allowing for all pairs of the models that are not hopeless.
    leader_comparisons: tuple[ComparisonRecord, ...] = ()
    upsets: tuple[Upset, ...] = ()
    monitoring: MonitoringRecord | None = None
    # Releases 0.1 and 0.2 did not record this.
    slice_pooling: SlicePooling | None = None
    # These are listed only for a column that was asked for.
    across: tuple[AcrossRecord, ...] = ()
    # What plans are made from. Results that were saved before there were plans lack these.
    pilots: tuple[Pilot, ...] = ()
    recipes: tuple[Recipe, ...] = ()
    gap_uncertainty: Uncertainty | None = None
    # Each model was fitted once, so the verdicts say nothing of other training runs.
    compares_single_fits: bool = False
    # This is None unless the search for weak spots was asked for.
    exploration: Exploration | None = None

    @property
    def has_baseline(self) -> bool:
        return self.baseline != "none"

    @property
    def is_worse_than_promised(self) -> bool:
        """Whether a monitored model's latest period with labels is worse than promised, or cannot clear a fault."""
        record = self.monitoring
        if record is None or record.latest is None:
            return False
        return record.latest.status == WORSE or record.unresolved is not None

    def has_runs(self, model: str) -> bool:
        """Say whether the model's main metric is a mean over several training runs."""
        return any(recipe.model == model for recipe in self.recipes)

    @property
    def shows_ranks(self) -> bool:
        """Whether the main metric is the models' mean rank over the items."""
        return self.task == "items" and self.main_metric == "mean_rank"

    @property
    def has_leaderboard(self) -> bool:
        """Whether there are three or more models to rank. Two need only their comparison."""
        return len(self.leaderboard) > 2

    @property
    def flagged_share(self) -> float | None:
        """The share of rows that the chosen threshold flags, or None if that is not known."""
        shipped = self.final_model.expected if self.final_model and self.final_model.threshold is not None else ()
        shares = [expectation.value for expectation in shipped if expectation.metric == "selection_rate"]
        if self.threshold and self.threshold.share:
            shares.append(self.value(self.model_names[0], "selection_rate"))
        return next(iter(shares), None)

    @property
    def shown_models(self) -> list[str]:
        """The models' names in the order to show them, which is best first."""
        return [standing.model for standing in self.standings]

    @property
    def leader(self) -> str:
        """The name of the model that scores best on the main metric."""
        return self.standings[0].model

    @property
    def standings(self) -> tuple[Standing, ...]:
        """The leaderboard. Release 0.1 did not record one, so there it is made from the estimates, without ranks."""
        if self.leaderboard:
            return self.leaderboard
        estimates = (self.estimate(name) or Estimate(nan) for name in self.model_names)
        unranked = [
            Standing(name, estimate.value, estimate.low, estimate.high, None, None, False)
            for name, estimate in zip(self.model_names, estimates, strict=True)
        ]
        return tuple(sorted(unranked, key=lambda row: inf if isnan(row.value) else -self.main.utility(row.value)))

    @property
    def alpha(self) -> float:
        """The chance of error that the intervals and verdicts allow."""
        return round(1 - self.confidence, 12)

    @property
    def ranking_metrics(self) -> list[str]:
        """The metrics that depend only on the order of the scores, with ROC AUC first as the best known."""
        names = (name for name, entry in self.glossary.items() if entry.reads == "scores")
        return sorted(names, key=lambda name: not name.startswith("roc_auc"))

    def is_at_default_threshold(self, model: str) -> bool:
        """Say whether a model's labels come from cutting its scores at a threshold that nobody chose."""
        if self.threshold or self.task == "multiclass":
            return False
        record = next(record for record in self.models if record.name == model)
        if record.threshold is None:
            return record.score_type is not None and self.cross_validation is not None
        return record.threshold == _DEFAULT_THRESHOLDS.get(record.score_type or "")

    @property
    def model_names(self) -> list[str]:
        return [model.name for model in self.models]

    @property
    def main(self) -> GlossaryEntry:
        """The glossary entry of the main metric."""
        return self.glossary[self.main_metric]

    @property
    def level(self) -> str:
        """The confidence level as text, such as "95%"."""
        return f"{100 * self.confidence:g}%"

    def titled(self, title: str, model: str) -> str:
        """Return `title`, followed by the model's name if the result has several models."""
        return title if len(self.models) == 1 else f"{title}: {model}"

    def chosen_models(self, model: str | None) -> list[str]:
        """Return the one model that was asked for, or all if `model` is None. Refuse an unknown name."""
        if model is None:
            return self.model_names
        check_choice("model", model, self.model_names, "model")
        return [model]

    def estimate(self, model: str, metric: str | None = None) -> MetricRecord | None:
        """Return a model's record for a metric, by default the main one, or None if it is not listed."""
        wanted = model, metric or self.main_metric
        return next((record for record in self.metrics if (record.model, record.metric) == wanted), None)

    def value(self, model: str, metric: str | None = None) -> float:
        """Return a model's value on a metric, by default the main one, or NaN if it is not listed."""
        estimate = self.estimate(model, metric)
        return nan if estimate is None else estimate.value

    def comparison(self, reference: str, model: str, metric: str) -> ComparisonRecord | None:
        """Return the record of `model` minus `reference`, or None unless it is listed that way round."""
        wanted = reference, model, metric
        listed = (*self.comparisons, *self.other_comparisons)
        return next((record for record in listed if (record.reference, record.model, record.metric) == wanted), None)

    def difference(self, reference: str, model: str, metric: str) -> Difference | None:
        """Return `model` minus `reference`, whichever way round it is listed, or None if it is not."""
        if record := self.comparison(reference, model, metric):
            return from_record(record, Difference)
        if record := self.comparison(model, reference, metric):
            return from_record(record, Difference).reversed()
        return None

    def main_slices(self, model: str) -> list[SliceRecord]:
        """Return a model's slices on the main metric, worst first."""
        return [record for record in self.slices if (record.model, record.metric) == (model, self.main_metric)]


def from_record(record: MetricRecord | ComparisonRecord | SliceRecord, result_type: type[Measured]) -> Measured:
    """Rebuild an `Estimate` or a `Difference` from its record, restoring a bound that was infinite."""
    stated = {field.name: getattr(record, field.name) for field in fields(result_type)}
    restored = result_type(**{name: value for name, value in stated.items() if value is not None})
    # JSON holds an infinite bound as it does an absent one, but a bound is never absent alone.
    if isnan(restored.low) == isnan(restored.high):
        return restored
    return replace(restored, low=-inf) if isnan(restored.low) else replace(restored, high=inf)
