"""The results of `evaluate` and `choose_threshold`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import polars as pl
from msgspec.structs import asdict as fields_of

from truescore.analysis.gate import Accept
from truescore.analysis.optimise import threshold_table
from truescore.analysis.requirements import RuleResult, check_rules
from truescore.analysis.rules import parse_rules
from truescore.analysis.scores import AssessedScores, Scores, WithExpected
from truescore.analysis.thresholds import Goal
from truescore.api.pilot_plans import plan_from_pilot
from truescore.api.result import Result, frame_of
from truescore.api.sources import ResultSource, at_threshold
from truescore.api.types import Normalize, positions_of
from truescore.data.arrays import Array, Rows, Vector
from truescore.data.labels import Label
from truescore.data.output import BASELINE, OUTPUTS
from truescore.document.plan import Plan
from truescore.document.records import ThresholdRecord
from truescore.document.sentences import comparison_sentence, rule_sentence
from truescore.document.wording import for_stdout
from truescore.engine.scored import Scored
from truescore.errors import InputError, arg, check_whole
from truescore.formulas.metric import Metric
from truescore.inference.estimate import Difference, Estimate
from truescore.inference.power import POWER
from truescore.tasks.charting import asked_held, worst_held
from truescore.tasks.classification import tables
from truescore.tasks.scored_rows.details import disagreement_table
from truescore.tasks.task import task_of


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result):
    """The scores of one or more models, with their intervals, comparisons and findings.

    Index it by metric, `ev["roc_auc"]`, or by model and metric, `ev["new", "roc_auc"]`. Any metric that the
    predictions allow can be asked for, also one that is not in the table.

    With training runs, metrics and `per_class` are means over the runs. Confusion matrices, calibration bins, curves
    and listed predictions are those of the first run.
    """

    @property
    def task(self) -> str:
        """The kind of task, such as "binary" or "regression"."""
        return self._source.document.task

    @property
    def models(self) -> list[str]:
        """The models' names, of which the first is the reference."""
        return self._source.document.model_names

    @property
    def classes(self) -> list[Label]:
        """The classes, in the order that the confusion matrix has them."""
        return list(self._source.bare_details.classes)

    @property
    def positive(self) -> Label | None:
        """The positive class of a binary task, or else None."""
        return self._source.bare_details.positive

    @property
    def requirements(self) -> list[RuleResult]:
        """The results of the rules that were given as `require`."""
        return list(self._source.document.requirements)

    def compare(self, reference: str, model: str) -> Comparison:
        """Return the differences of `model` minus `reference`, by metric. Either may be "baseline"."""
        return Comparison(self._model_name(reference), self._model_name(model), self._source)

    def plan(
        self,
        metric: str | Metric | None = None,
        *,
        difference: float | None = None,
        width: float | None = None,
        power: float = POWER,
        model: str | None = None,
        reference: str | None = None,
    ) -> Plan:
        """Take this result as a pilot, and say how many rows, groups, training runs or human labels a test needs.

        Args:
            metric: The metric to plan for. The default is the main one.
            difference: The true gap between two models that the test should show.
            width: In place of a gap, the full width that the model's interval should have. With `reference`, it is
                the width of the interval of their difference.
            power: How often the test should give a verdict, if the gap is real.
            model: The model to plan for. The default is the best on this metric.
            reference: The model to compare with, or "baseline". The default is the best other model or, if there is
                none, the baseline.
        """
        return plan_from_pilot(self._source, metric, difference, width, power, model, reference)

    def check(self, *rules: str | Iterable[str], accept: Accept = None) -> list[RuleResult]:
        """Check rules, and return for each rule and model whether it holds, fails or is not shown."""
        parsed = [rule for written in rules for rule in parse_rules(written)]
        if not parsed:
            raise InputError('Give at least one rule, such as "roc_auc>=0.8".', argument="rules")
        gate = self._source.gate.accepting(accept)
        return check_rules(parsed, self._scores_for_rules, gate, self._source.document.exploration)

    @property
    def _scores_for_rules(self) -> Scores:
        """The estimates and differences that `check` holds rules against."""
        return self._source.scores

    def require(self, *rules: str | Iterable[str], accept: Accept = None) -> None:
        """Raise AssertionError, with the numbers, unless every rule is shown to hold. This is meant for tests."""
        __tracebackhide__ = True
        if unmet := [result for result in self.check(*rules, accept=accept) if not result]:
            raise AssertionError("\n".join(map(rule_sentence, unmet)))

    def leaderboard(self, metric: str | Metric | None = None) -> pl.DataFrame:
        """Return a row per model, best first, on the main metric or another.

        `rank_low` to `rank_high` are the ranks that a model could have, and `tied_with_best` says that no other is
        shown to be better. Both allow for all pairs of models. `low` and `high` are each model's own interval.
        """
        standings = self._source.leaderboard(metric or self._source.document.main_metric)
        return frame_of(map(vars, standings)).cast({"rank_low": pl.Int64, "rank_high": pl.Int64})

    def frame(self) -> pl.DataFrame:
        """Return the estimates as a table, with a row per model and metric."""
        return frame_of(map(fields_of, self._source.document.metrics)).drop("grade")

    @property
    def comparisons(self) -> pl.DataFrame:
        """A table of each model's differences from the first model, and from the baseline."""
        table = frame_of(map(fields_of, self._source.document.comparisons))
        return table.cast({pl.selectors.ends_with("_adjusted"): pl.Float64})

    @property
    def slices(self) -> pl.DataFrame:
        """A table with a row per model, slice and metric, worst slice first."""
        return frame_of(map(fields_of, self._source.document.slices)).drop("weight", "standard_error", strict=False)

    @property
    def agreement(self) -> pl.DataFrame:
        """For item scores with `human`: a row per model with the judge's bias and its agreement with the humans."""
        if not (records := getattr(self._brief_report.details, "agreement", None)):
            raise InputError(
                f"This result has no human labels. Give them to evaluate_items as {arg('human')}.", argument="human"
            )
        return frame_of(map(fields_of, records))

    def _scored(self, model: str | None, reads: str | None = None) -> Scored:
        """Return a model's or the baseline's predictions, refusing if they lack the output that `reads` names."""
        name = self._model_name(model)
        assessment = self._source.assessment
        task = task_of(assessment.data)
        if reads is not None and reads not in task.outputs:
            raise InputError(f"This method is for {OUTPUTS[reads].suits}, and the task is {task.name}.")
        scored = assessment.baseline(task.shown_baseline(reads)) if name == BASELINE else assessment.scored(name)
        if reads is not None and reads not in scored.output:
            raise InputError(f"This method needs {OUTPUTS[reads].wanted(task.argument_names)}.")
        return scored

    def confusion_matrix(
        self, model: str | None = None, *, labels: Iterable[Label] | None = None, normalize: Normalize = None
    ) -> Array:
        """Return counts with the truth in rows and the prediction in columns, ordered as `classes` or `labels`."""
        return tables.matrix_of(self._scored(model, "labels"), self.classes if labels is None else labels, normalize)

    def per_class(self, model: str | None = None) -> pl.DataFrame:
        """Return the precision, recall, F1, specificity and support of each class, or of each label if multilabel."""
        scored = self._scored(model, "labels")
        return scored.data.classification.class_table(scored)

    def confused_pairs(self, model: str | None = None, *, n: int = 10) -> pl.DataFrame:
        """Return the `n` commonest pairs of a true class and a wrong one, each with its share of the true class."""
        check_whole("n", n, 1)
        return tables.confused_pairs(self._scored(model, "labels"), n)

    def calibration(self, model: str | None = None) -> pl.DataFrame:
        """Return the reliability table: stated probability against observed rate, in ten bins."""
        return tables.reliability_table(self._scored(model, "probabilities"), self._source.assessment.settings.alpha)

    def mistakes(self, model: str | None = None, *, n: int = 10) -> pl.DataFrame:
        """Return the `n` most confident mistakes with their class probabilities, or the largest residuals."""
        check_whole("n", n, 1)
        scored = self._scored(model)
        return _row_frame(*worst_held(task_of(scored.data).worst_rows, scored, n))

    def inspect(self, rows: int | Iterable[int], model: str | None = None) -> pl.DataFrame:
        """Return what the model said about any rows, given by their positions in the input."""
        return _row_frame(*asked_held(self._scored(model), positions_of(rows)))

    def disagreements(self, reference: str, model: str, metric: str | Metric | None = None) -> pl.DataFrame:
        """Return each item or query on which two models differ, from `model`'s best to its worst.

        This is for item scores and retrieval.
        """
        assessment = self._source.assessment
        wanted = AssessedScores(assessment).find(metric or assessment.main)
        return disagreement_table(assessment, self._model_name(reference), self._model_name(model), wanted)

    def head_to_head(self) -> pl.DataFrame:
        """Return a row for each pair of models: the items on which `model` `wins`, `ties` and `losses` against `rival`.

        This needs "mean_rank" among the metrics. `model` has the better mean rank, and `verdict` says whether that
        lead is beyond chance.
        """
        if not (pairs := getattr(self._brief_report.details, "head_to_head", ())):
            raise InputError('This method needs item scores that were evaluated with metrics="mean_rank".')
        return frame_of(map(fields_of, pairs))

    def choose_threshold(
        self,
        model: str | None = None,
        *,
        require: str | None = None,
        maximize: str | Metric | None = None,
        costs: Mapping[str, float] | None = None,
        share: float | None = None,
        accept: Accept = None,
    ) -> Threshold:
        """Run `truescore.choose_threshold` on one model's scores, with the same groups and weights."""
        data = self._scored(model, "scores").data
        goal = Goal(require, maximize, costs, share)
        settings = self._source.assessment.settings
        gate = self._source.gate.accepting(accept)
        return Threshold(at_threshold(data, self._model_name(model), goal, settings, gate))

    def label_thresholds(
        self,
        model: str | None = None,
        *,
        require: str | None = None,
        maximize: str | Metric | None = None,
        costs: Mapping[str, float] | None = None,
        share: float | None = None,
        accept: Accept = None,
    ) -> pl.DataFrame:
        """Choose a threshold for each label of a multilabel task, as a frame that suits `evaluate`'s `threshold`."""
        from truescore.tasks.multilabel.by_label import label_thresholds

        name = self._model_name(model)
        goal = Goal(require, maximize, costs, share)
        settings = self._source.assessment.settings
        gate = self._source.gate.accepting(accept)
        thresholds = label_thresholds(name, self._scored(name), goal, settings, gate)
        return frame_of(map(fields_of, thresholds)).drop("model", "short").rename({"label": "class"})


def _row_frame(scored: Scored, rows: Rows) -> pl.DataFrame:
    """Return a table of these rows: each one's position, any id, its truth and the model's output."""
    data = scored.data
    columns: dict[str, Vector] = {"row": data.in_users_table(data.input_positions(rows))}
    if data.row_ids:
        columns["row_id"] = pl.Series(data.row_ids.values[data.row_ids.codes[rows]].tolist())
    return pl.DataFrame(columns | task_of(data).row_columns(scored, rows))


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Mapping[str, Difference]):
    """The differences between two models, by metric name."""

    reference: str
    model: str
    _source: ResultSource

    def __getitem__(self, metric: str | Metric) -> Difference:
        return self._source.scores.compare(self.reference, self.model, metric)

    def __iter__(self) -> Iterator[str]:
        return iter(self._source.document.glossary)

    def __contains__(self, metric: object) -> bool:
        return metric in self._source.document.glossary

    def __len__(self) -> int:
        return len(self._source.document.glossary)

    def frame(self) -> pl.DataFrame:
        """Return the differences as a table, with a row per metric."""
        return frame_of({"metric": name, **vars(difference)} for name, difference in self.items())

    def __repr__(self) -> str:
        glossary = self._source.document.glossary.items()
        lines = (comparison_sentence(self.reference, self.model, entry.title, self[name]) for name, entry in glossary)
        return for_stdout("\n".join(lines))


@dataclass(frozen=True, eq=False, repr=False)
class Threshold(Evaluation):
    """A threshold, and the evaluation of these rows at it."""

    @property
    def _chosen(self) -> ThresholdRecord:
        """The document's record of the chosen threshold."""
        assert self._source.document.threshold is not None
        return self._source.document.threshold

    @property
    def value(self) -> float | None:
        """The threshold, or None where none can be certified."""
        return self._chosen.value

    @property
    def reason(self) -> str | None:
        """The reason why no threshold can be certified, or None where one can."""
        return self._chosen.reason

    @property
    def goal(self) -> str:
        """The rule or the aim, in words."""
        return self._chosen.goal

    @property
    def certified(self) -> bool:
        """Whether the required rule holds on new data, at the stated confidence."""
        return self._chosen.certified

    @property
    def uncertified(self) -> float:
        """The threshold that does best on these rows. Where `value` is None, the metrics are at this threshold."""
        return self._chosen.uncertified

    @property
    def rows_needed(self) -> int | None:
        """A rough count of the further rows that would allow a threshold to be certified."""
        return self._chosen.rows_needed

    @property
    def expected(self) -> Estimate | None:
        """The cross-fitted score to expect on new rows for `maximize` and `costs`, or the precision for `share`."""
        return self._chosen.expected

    @property
    def _scores_for_rules(self) -> Scores:
        """The scores that `check` uses, with `expected` in place of the tuned metric's optimistic estimate."""
        scores = self._source.scores
        tuned = self._source.document.main_metric
        return scores if self.expected is None else WithExpected(scores, tuned, self.expected)

    @property
    def table(self) -> pl.DataFrame:  # type: ignore[override]
        """The counts and metrics at every distinct score. For the table for a paper, call `save_paper_table`."""
        return threshold_table(self._scored(None), self._source.assessment.metrics)
