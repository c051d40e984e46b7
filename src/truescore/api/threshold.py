"""`choose_threshold`, and its result."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import polars as pl

from truescore.analysis.assessment import Assessment
from truescore.analysis.certify import Certificate, certify, goal_of
from truescore.analysis.optimise import best_threshold, cost_metric, cross_fitted, threshold_table
from truescore.analysis.requirements import parse_rules, subjects_of
from truescore.api.evaluation import Evaluation
from truescore.api.gate import Gate
from truescore.data.assemble import assemble
from truescore.data.predictions import Predictions
from truescore.data.scores import labels_at
from truescore.engine.confusion import Confusion
from truescore.engine.scored import Scored
from truescore.errors import InputError, arg, quote
from truescore.inference.estimate import Estimate, Settings
from truescore.metrics.choice import named_metrics
from truescore.metrics.registry import Metric, find_metric
from truescore.report.wording import Document

_AT_THRESHOLD = ["precision", "recall", "specificity", "f1", "accuracy", "balanced_accuracy", "mcc"]


def choose_threshold(
    y_true: Any,
    y_score: Any,
    *,
    require: str | None = None,
    maximize: str | Metric | None = None,
    costs: Mapping[str, float] | None = None,
    pos_label: Any = None,
    score_type: str | None = None,
    sample_weight: Any = None,
    counts: Any = None,
    groups: Any = None,
    time: Any = None,
    row_id: Any = None,
    confidence: float = 0.95,
    random_state: int = 0,
) -> "Threshold":
    """Choose the score at or above which a row is called positive. Give exactly one goal.

    Args:
        require: A bar for recall, precision or specificity, such as "recall>=0.9", to certify on new data.
        maximize: Any label metric. For one where lower is better, it is minimised.
        costs: The price of each error, such as {"fp": 1, "fn": 5}.

    The other arguments are those of `evaluate`.
    """
    settings = Settings(confidence, seed=random_state)
    data = assemble(
        y_true,
        None,
        y_score,
        task="binary",
        pos_label=pos_label,
        score_type=score_type,
        sample_weight=sample_weight,
        counts=counts,
        groups=groups,
        time=time,
        row_id=row_id,
    ).detached()
    if len(data.models) > 1:
        raise InputError("A threshold belongs to one model. Give one column of scores.")
    (model,) = data.models
    return threshold_of(data, model, settings, Gate(), require=require, maximize=maximize, costs=costs)


def threshold_of(
    data: Predictions,
    model: str,
    settings: Settings,
    gate: Gate,
    *,
    require: str | None = None,
    maximize: str | Metric | None = None,
    costs: Mapping[str, float] | None = None,
) -> "Threshold":
    if sum(goal is not None for goal in (require, maximize, costs)) != 1:
        raise InputError(
            f"Give exactly one goal for the threshold: {arg('require')}, {arg('maximize')} or {arg('costs')}.",
            argument="require",
        )
    if data.positive is None or model not in data.models:
        raise InputError("A threshold needs a binary task and one model's scores.")
    if not data.class_totals.all():
        absent = data.classes[int(data.class_totals.argmin())]
        raise InputError(
            f"No row has class {quote(absent)}, and choosing a threshold takes both classes. Add such rows."
        )
    data = replace(data, models={model: data.models[model]}, folds=None)
    settings = replace(settings, intervals="robust")
    scored, expected = Scored(data, data.models[model]), None
    if require is not None:
        rules = parse_rules(require)
        if len(rules) != 1:
            raise InputError(
                f"{arg('require')} takes one rule for a threshold. The result shows the other metrics there.",
                argument="require",
            )
        main, goal, chosen = find_metric(goal_of(rules[0])[0]), rules[0].text, certify(scored, rules[0], settings)
        subjects_of(rules, [model])
        if gate.obstacle:
            chosen = Certificate(None, chosen.uncertified, gate.obstacle)
    else:
        main = cost_metric(costs, data) if costs is not None else find_metric(maximize or "")
        if main.needs is not Confusion:
            raise InputError(
                f"{arg('maximize')} takes a built-in metric of labels, such as f1 or mcc; {main.name} is not one.",
                argument="maximize",
            )
        best = best_threshold(scored, main)
        goal = f"the {'highest' if main.best > 0 else 'lowest'} {main.title}"
        chosen, expected = Certificate(best, best), cross_fitted(data, main, settings)
    cut = chosen.uncertified if chosen.value is None else chosen.value
    output = replace(scored.output, threshold=cut, labels=labels_at(scored.read("scores"), cut, data.positive or 0))
    at_cut = Assessment(replace(data, models={model: output}), named_metrics([main, *_AT_THRESHOLD]), settings)
    return Threshold(at_cut, goal, chosen, expected, gate)


class Threshold(Evaluation):
    """A threshold, and the evaluation of these rows at it.

    Attributes:
        value: The threshold, or None where none can be certified; `reason` then says why.
        certified: Whether the required rule holds on new data, at the stated confidence.
        uncertified: The threshold that does best on these rows. Where `value` is None, the metrics are at this one.
        rows_needed: Roughly how many more rows would allow a certificate.
        expected: For `maximize` and `costs`, the cross-fitted score: what to expect on new rows.
    """

    _kind = "threshold"

    def __init__(
        self, assessment: Assessment, goal: str, chosen: Certificate, expected: Estimate | None, gate: Gate
    ) -> None:
        super().__init__(assessment, gate=replace(gate, unscored={}))
        self.value, self.uncertified, self.reason = chosen.value, chosen.uncertified, chosen.reason
        self.goal, self.rows_needed, self.expected = goal, chosen.rows_needed, expected
        self.certified = expected is None and chosen.value is not None
        # A constant's precision or recall is no yardstick for a threshold that was set to meet a bar.
        self.findings = [f for f in self.findings if expected is not None or f.code != "no-better-than-baseline"]

    @cached_property
    def table(self) -> pl.DataFrame:
        """The counts and metrics at every distinct score."""
        return threshold_table(self._scored(None), self._assessment.metrics)

    def _own_sections(self) -> Document:
        fields = ("value", "reason", "goal", "certified", "uncertified", "rows_needed")
        expected = {} if self.expected is None else {"expected": asdict(self.expected)}
        return {"threshold": {name: getattr(self, name) for name in fields} | expected}
