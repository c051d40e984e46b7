"""Estimates and verdicts for a set of predictions, each computed once and on demand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil, log10
from typing import Any

import numpy as np
from scipy.special import ndtri

from truescore.analysis.baseline import Baselines
from truescore.analysis.training import Training
from truescore.analysis.withholding import REASONS, why_no_verdict
from truescore.data.arrays import Floats
from truescore.data.clusters import TIME_BLOCKS
from truescore.data.memo import Memo
from truescore.data.output import BASELINE, OUTPUTS
from truescore.data.predictions import Predictions
from truescore.engine.draws import Draws, make_draws
from truescore.engine.scored import Scored
from truescore.engine.settings import Settings
from truescore.engine.threads import in_threads, side_by_side
from truescore.formulas.metric import Metric
from truescore.inference.dependence import Statistic
from truescore.inference.estimate import ABOVE, BELOW, BETTER, WORSE, Difference, Estimate
from truescore.inference.fold_scales import on_one_scale
from truescore.inference.folds import fold_scores, reported_value
from truescore.inference.interval import OVER_RUNS, estimate
from truescore.inference.multiplicity import ComparisonFamily
from truescore.inference.paired import Tested, difference, from_chance
from truescore.inference.power import growth_to_settle
from truescore.inference.runs import VarianceSources
from truescore.inference.variance import estimate_variance, model_noise, variance_sources
from truescore.summaries.summary import NoInterval

# Threads gain time for whole summaries only on this many times the rows that a single pass needs.
_ROWS_A_SUMMARY = 8
# No number of rows would settle a smaller difference.
_NO_DIFFERENCE = 1e-12
# A difference that only the number of models keeps open still takes many more rows.
_LEAST_GROWTH = 2
# The draws of fewer clusters have no tails from which to tell how comparisons go together.
_CLUSTERS_FOR_A_FAMILY = 30
# A test only adds to the plain draws' spread, and skew takes off less than this leaves.
_SURELY_TIED = 0.7
# A t-test's standard error is never this many times the spread of the draws.
_SURELY_APART = 1.2


def roughly(rows: float, figures: int = 2) -> int:
    """Round a number of rows up to so many significant figures."""
    step: int = 10 ** max(int(log10(max(rows, 1))) + 1 - figures, 0)
    return ceil(rows / step) * step


@dataclass(eq=False)
class Assessment(Memo):
    """The estimates and comparisons of some models on one set of rows. The first of `metrics` is the main one."""

    data: Predictions
    metrics: list[Metric]
    settings: Settings
    training: Training | None = None
    # Models with predictions on more folds than the others, each assessed on all of its own.
    on_own_folds: dict[str, "Assessment"] = field(default_factory=dict)

    @property
    def main(self) -> Metric:
        return self.metrics[0]

    @property
    def models(self) -> list[str]:
        return list(self.data.models)

    def applies(self, model: str, metric: Metric) -> bool:
        """Say whether the model has the output that the metric reads or, for BASELINE, whether the task has one."""
        return self.data.task.has_baseline if model == BASELINE else metric.reads in self.data.models[model]

    def is_given(self, metric: Metric) -> bool:
        """Say whether the baseline for this metric is predictions that the user gave, rather than a constant."""
        return self.data.baseline is not None and metric.reads in self.data.baseline

    def scored(self, model: str) -> Scored:
        """Return the model's predictions joined to the rows, cached so that all metrics share their summaries."""
        return self.once(("model", model), lambda: Scored(self.data, self.data.models[model]))

    def baseline(self, metric: Metric) -> Scored:
        """Return the baseline's predictions for this metric: the user's if given, and else the best constant."""
        if self.data.baseline is not None and self.is_given(metric):
            return self.once(BASELINE, partial(Scored, self.data, self.data.baseline))
        return self.once("baselines", lambda: Baselines(self.data, self.training)).of(metric)

    def constant_with_hindsight(self, metric: Metric) -> Scored:
        """Return the constant that does best on the scored rows, whatever the training rows held."""
        return self.once("hindsight", lambda: Baselines(self.data)).of(metric)

    def constant(self, value: float, model: str, reads: str) -> Scored:
        """Return predictions that have the form of the model's output `reads`, and `value` everywhere."""
        by_row = np.full(self.scored(model).sample().output[reads].shape[1:], value)
        return self.once("hindsight", lambda: Baselines(self.data)).same_for_all_rows(by_row, reads)

    def side(self, model: str, metric: Metric) -> Scored | float:
        """Return one side of a comparison: a model's predictions, or for the baseline perhaps a chance level."""
        if model != BASELINE:
            return self.scored(model)
        if metric.chance is not None and not self.is_given(metric) and np.count_nonzero(self.data.stratum_totals) > 1:
            return float(metric.chance)
        return self.baseline(metric)

    def has_runs(self, metric: Metric, *models: str) -> bool:
        """Say whether the metric is a mean over training runs for any of these models, which may include BASELINE."""
        sides = (self.side(model, metric) for model in models if self.applies(model, metric))
        return any(isinstance(side, Scored) and metric.runs_of(side) for side in sides)

    def variance_sources(self, metric: Metric, model: str, reference: str | None = None) -> VarianceSources:
        """Return the sources of the variance of a model's metric, or of its difference from a reference.

        It raises `NoInterval` where the rows cannot show a variance.
        """
        sides = (self.side(name, metric) for name in (model, reference) if name is not None)
        statistic = Statistic(metric, *(on_one_scale(metric, side) for side in sides if isinstance(side, Scored)))
        return variance_sources(statistic, estimate_variance(statistic, self.draws()), self.draws())

    def draws(self) -> Draws:
        """Return the bootstrap weights, which all models and metrics share so that comparisons are paired."""
        return self.once("draws", lambda: make_draws(self.data, self.settings))

    def estimate_all(self) -> None:
        """Compute and cache every metric of every model and of the baseline.

        On many rows, estimates that share no summary run side by side. On fewer, threads would cost more than they
        save.
        """
        by_summary: dict[object, list[tuple[str, Metric]]] = {}
        # The shortest work best fills the end. A classifier's baseline is summed by class, but a median takes long.
        models = [*self.models, BASELINE] if len(self.data.stratum_totals) > 1 else [BASELINE, *self.models]
        wanted = [(model, metric) for model in models for metric in self.metrics if self.applies(model, metric)]
        for model, metric in wanted:
            if metric.summary.suits_threads:
                by_summary.setdefault((model, metric.summary.basis), []).append((model, metric))
        if self.settings.intervals:
            self.draws()
        side_by_side(self.data, lambda pairs: [self.estimate(*pair) for pair in pairs], by_summary.values(), self._work)
        # Survival keeps only the latest statistic's rows, so each interval must follow its value at once.
        for pair in wanted:
            self.estimate(*pair)

    def together(self, *steps: Callable[[], Any]) -> list[Any]:
        """Return the result of each step. They run side by side where there is much work and all metrics suit that."""
        are_safe = not self.data.is_chunked and all(metric.summary.suits_threads for metric in self.metrics)
        return in_threads(lambda step: step(), steps, self._work if are_safe else 0)

    @property
    def _work(self) -> float:
        """The work on one summary, as the rows of a simple pass. The draws of many classes count as many rows do."""
        return max(len(self.data) / _ROWS_A_SUMMARY, len(self.data.stratum_totals) * self.settings.draws)

    def robust(self) -> "Assessment":
        """Return this assessment with robust intervals, on which findings and flags rest whichever are shown."""
        if self.settings.intervals == "robust":
            return self
        return self.once("robust", lambda: replace(self, settings=replace(self.settings, intervals="robust")))

    def estimate(self, model: str, metric: Metric) -> Estimate:
        """Return the model's metric with its interval, cached. `model` may be BASELINE."""
        if model in self.on_own_folds:
            return self.on_own_folds[model].estimate(model, metric)
        return self.once((model, metric), lambda: self._estimate(model, metric))

    def _estimate(self, model: str, metric: Metric) -> Estimate:
        """Compute the estimate, which is NaN with a reason if the model lacks the output that the metric reads."""
        if not self.applies(model, metric):
            wanted = OUTPUTS[metric.reads].wanted(self.data.task.argument_names)
            return Estimate(np.nan, reason=f"the metric needs {wanted}")
        side = self.side(model, metric)
        if isinstance(side, Scored):
            return estimate(metric, side, self.settings, self.draws)
        return Estimate(side, side, side, "chance level") if self.settings.intervals else Estimate(side)

    def compare(self, reference: str, model: str, metric: Metric) -> Difference:
        """Return `model` minus `reference`, with its verdict. Between models, that allows for all their pairs."""
        if self._sorts_before(model, reference):
            return self.compare(model, reference, metric).reversed()
        named = self.data.baseline_model
        if reference == BASELINE and named in self.data.models and named != model and self.is_given(metric):
            # A pair has one interval and one verdict, by whichever name the baseline goes.
            return self.compare(named, model, metric)
        return self.once((reference, model, metric), lambda: self._compare_in_order(reference, model, metric))

    def shown_difference(self, model: str, other: str, metric: Metric) -> float:
        """Return `model` minus `other` if the adjusted test shows a difference, and else 0.

        It agrees with `compare` and is quicker, since it computes no bounds.
        """
        if self._sorts_before(model, other):
            return -self.shown_difference(other, model, metric)
        tested = self._test_or_withhold(other, model, metric)
        return tested.value if tested.p_adjusted(self._family(metric)) < self.settings.alpha else 0.0

    def compare_among(self, models: list[str], reference: str, model: str) -> Difference:
        """Return `model` minus `reference` on the main metric, allowing only for the pairs among `models`."""
        if self._sorts_before(model, reference):
            return self.compare_among(models, model, reference).reversed()
        tested = self._test_or_withhold(reference, model, self.main)
        return self._with_verdict(tested, self._family(self.main, models), model, self.main)

    def compare_as_one_of(self, tests: int, reference: str, model: str, metric: Metric) -> Difference:
        """Return `model` minus `reference`, with a verdict that allows for so many `tests`."""
        if self._sorts_before(model, reference):
            return self.compare_as_one_of(tests, model, reference, metric).reversed()
        tested = self._test_or_withhold(reference, model, metric)
        return self._with_verdict(tested, ComparisonFamily(self.settings.alpha, tests), model, metric)

    def compare_with_defaults(self, tests: int, model: str, metric: Metric) -> Difference:
        """Return `model` minus the better of the metric's defaults, with a verdict that allows for so many `tests`."""
        family = ComparisonFamily(self.settings.alpha, tests)
        return self._with_verdict(self._test_against_defaults(model, metric), family, model, metric)

    def _test_against_defaults(self, model: str, metric: Metric) -> Tested:
        """Test `model` minus the better of the metric's two defaults, where a gain must hold against both."""
        constants = [self.constant(value, model, metric.reads) for value in metric.defaults or ()]
        test = partial(difference, metric, self.scored(model), settings=self.settings, draws=self.draws)
        # Rounded, so that the first default keeps a tie.
        better, other = sorted(self.data.each(test, constants), key=lambda tested: round(tested.value, 12))
        return better.also_against(other)

    def beats(self, model: str, other: str, metric: Metric, tests: int = 1) -> bool:
        """Say whether `model` is better than `other` beyond chance, where this is one of so many `tests`.

        Unlike `compare`, it makes no allowance for the other models.
        """
        is_swapped = self._sorts_before(model, other)
        tested = self._test_or_withhold(*((model, other) if is_swapped else (other, model)), metric)
        alpha = self.settings.alpha
        is_shown = tested.p_adjusted(ComparisonFamily(alpha, tests)) < alpha
        return is_shown and self.is_ahead(model, metric, -tested.value if is_swapped else tested.value)

    @staticmethod
    def _sorts_before(model: str, other: str) -> bool:
        """Say whether `model` precedes `other` in the order of the baseline first, and then names.

        Each pair is tested one way round, so that the order in which the models came plays no part.
        """
        return (model != BASELINE, model) < (other != BASELINE, other)

    def _compare_in_order(self, reference: str, model: str, metric: Metric) -> Difference:
        """Test a pair that is in sorted order, adjust it for all pairs unless it has the baseline, and judge it."""
        family = self.family_of(reference, model, metric)
        return self._with_verdict(self._test_or_withhold(reference, model, metric), family, model, metric)

    def family_of(self, reference: str, model: str, metric: Metric) -> ComparisonFamily:
        """Return the family for which `compare` adjusts this pair. Only a baseline that is no model stands alone."""
        named = self.data.baseline_model
        is_a_model = named in self.data.models and named != model and self.is_given(metric)
        if reference == BASELINE and not is_a_model:
            return ComparisonFamily(self.settings.alpha)
        return self._family(metric)

    def _family(self, metric: Metric, among: list[str] | None = None) -> ComparisonFamily:
        """Return the family for which p-values are adjusted: all pairs `among` these models, by default all."""

        def of_all_pairs() -> ComparisonFamily:
            models = among or self._comparable_models(metric)
            if (noise := self._centred_draws(metric, models)) is None:
                return ComparisonFamily.of_all_pairs(self.settings.alpha, len(models))
            return ComparisonFamily.from_draws(self.settings.alpha, noise)

        return self.once((metric, ComparisonFamily, *(among or ())), of_all_pairs)

    def _comparable_models(self, metric: Metric) -> list[str]:
        """Return the models on which the metric can be computed and is defined."""
        applying = (model for model in self.models if self.applies(model, metric))
        return [model for model in applying if not np.isnan(metric.value(self.scored(model)))]

    def _centred_draws(self, metric: Metric, models: list[str]) -> Floats | None:
        """Return a row of centred draws for each of the models, which show how their comparisons correlate.

        It is None with under three models, too few clusters or no intervals.
        """
        clusters = self.data.total / self.data.typical_cluster_weight
        if len(models) < 3 or clusters < _CLUSTERS_FOR_A_FAMILY or not self.settings.intervals:
            return None
        try:
            sides = (on_one_scale(metric, self.scored(model)) for model in models)
            return np.nan_to_num([model_noise(metric, scored, self.draws()) for scored in sides])
        except NoInterval:
            return None

    def shown_differences(self, metric: Metric) -> Iterator[tuple[str, str, float]]:
        """Yield each pair of models that differ after adjustment, with the first's metric minus the second's.

        Among many models most pairs lie too near, or too far apart, to need a test of their own.
        """
        models = self._comparable_models(metric)
        noise = self._centred_draws(metric, models)
        values = np.array([reported_value(metric, self.scored(model))[0] for model in models])
        gaps = np.subtract.outer(values, values)
        near = np.zeros(1)
        far = np.full(1, np.inf)
        # In time order, differences are tested on longer blocks, whose spread may be far less. And the draws show
        # one factor only.
        is_simple = self.data.factor(TIME_BLOCKS) is None and len(self.data.factors) < 2
        if noise is not None and is_simple and metric.summary.draws_show_differences:
            products = noise @ noise.T / noise.shape[1]
            variances = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
            reach = -ndtri(self._family(metric).alpha_of_each / 2) * np.sqrt(variances.clip(0))
            near = _SURELY_TIED * reach
            if not self.has_runs(metric, *models):
                far = _SURELY_APART * reach + metric.summary.widest_allowance(self.data)
        is_sure = np.abs(gaps) > far
        for first, second in zip(*np.nonzero(np.triu(np.abs(gaps) >= near, 1)), strict=True):
            pair = models[first], models[second]
            if (
                difference := float(gaps[first, second])
                if is_sure[first, second]
                else self.shown_difference(*pair, metric)
            ):
                yield *pair, difference

    def _test_or_withhold(self, reference: str, model: str, metric: Metric) -> Tested:
        """Run the paired test, and attach the reason if its verdict must be withheld, as for a constant model."""
        tested = self.once((Tested, reference, model, metric), lambda: self._paired_test(reference, model, metric))
        if tested.reason or np.isnan(tested.p_value):
            return tested
        reason = why_no_verdict(self, reference, model, metric, tested.value, tested.p_value < self.settings.alpha)
        return replace(tested, reason=reason) if reason else tested

    def _paired_test(self, reference: str, model: str, metric: Metric) -> Tested:
        """Test `model` minus `reference`, which may be a chance level, or say why the two cannot be compared."""
        if BASELINE in (reference, model) and not self.applies(BASELINE, metric):
            return Tested(np.nan, reason="this task has no baseline")
        if not (self.applies(reference, metric) and self.applies(model, metric)):
            return Tested(np.nan, reason=f"both models need {metric.reads}")
        reference_side = self.side(reference, metric)
        model_side = self.side(model, metric)
        if not isinstance(model_side, Scored):
            return Tested(np.nan, reason="this model is the baseline")
        if not isinstance(reference_side, Scored):
            return from_chance(metric, model_side, reference_side, self.settings, self.draws)
        tested = difference(metric, model_side, reference_side, self.settings, self.draws)
        if reference == BASELINE and self.is_perfect_if_constant(metric):
            return Tested(tested.value, reason="a constant can make this metric perfect")
        if reference == BASELINE and metric.defaults and not self.is_given(metric):
            return tested.also_against(self._test_against_defaults(model, metric))
        return tested

    def is_perfect_if_constant(self, metric: Metric) -> bool:
        """Say whether a constant baseline can make the metric perfect, so that no model is judged against it."""
        if self.is_given(metric):
            return False
        if metric.target is None:
            return metric.gameable
        baseline = self.estimate(BASELINE, metric)
        return bool(np.isclose(baseline.value, metric.target) or baseline.low <= metric.target <= baseline.high)

    def is_ahead(self, model: str, metric: Metric, difference: float) -> bool:
        """Say whether the model is the better of two, given its metric minus the other's as `difference`."""
        midpoint = self.estimate(model, metric).value - difference / 2
        return difference * metric.improving(midpoint) > 0

    def _with_verdict(self, tested: Tested, family: ComparisonFamily, model: str, metric: Metric) -> Difference:
        """Return the difference with its verdict or, if it is inconclusive, with the rows that would settle it."""
        result = tested.difference(family)
        if result.p_adjusted < self.settings.alpha and metric.is_neutral:
            return replace(result, verdict=ABOVE if result.value > 0 else BELOW)
        if result.p_adjusted < self.settings.alpha:
            return replace(result, verdict=BETTER if self.is_ahead(model, metric, result.value) else WORSE)
        if (
            result.reason in REASONS
            # More rows alone need not settle a difference between recipes.
            or OVER_RUNS in result.method
            or not abs(result.value) > _NO_DIFFERENCE
            or not np.isfinite(result.high - result.low)
        ):
            return result
        dof = np.inf if self.data.clusters.are_rows else getattr(tested.evidence, "dof", np.inf)
        growth = growth_to_settle(result, family, dof, self.data.factor(TIME_BLOCKS) is not None)
        return replace(result, rows_needed=roughly(self.data.rows * max(growth, _LEAST_GROWTH)))


def scores_by_fold(assessment: Assessment, model: str) -> dict[int, dict[str, float]]:
    """Return the model's scores by fold number (from 1) and metric name. It is empty with no folds or no such model."""
    assessment = assessment.on_own_folds.get(model, assessment)
    data = assessment.data
    if model not in data.models or data.folds is None:
        return {}
    metrics = [metric for metric in assessment.metrics if assessment.applies(model, metric)]
    scores = {metric.name: fold_scores(metric, assessment.scored(model)) for metric in metrics}
    numbers = data.folds.values[list(data.fold_parts)].tolist()
    return {
        number: {name: float(values[index]) for name, values in scores.items()} for index, number in enumerate(numbers)
    }
