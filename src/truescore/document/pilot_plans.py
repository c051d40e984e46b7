"""Plans from a pilot. They read only the document and its `Pilot` records, so a saved result gives the same plans."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product
from math import ceil, inf, isnan
from typing import TypeAlias

from msgspec.structs import replace as with_fields
from scipy.special import gammaincinv

from truescore.analysis.assessment import Assessment, roughly
from truescore.analysis.gate import LEAK, NONRANDOM_LABELS
from truescore.analysis.pilots import Pilot, pilot_of
from truescore.analysis.sizing import Goal, Size, size_in_labels, size_in_rows, size_with_runs
from truescore.data.clusters import GROUPS, MIN_CLUSTERS, TIME_BLOCKS
from truescore.data.output import BASELINE
from truescore.document import wording as say
from truescore.document.advice import baseline_in_words
from truescore.document.building import MOST_MODELS_PAIRED
from truescore.document.plan import FIGURES, Plan
from truescore.document.records import Document, GlossaryEntry, UnitCount
from truescore.errors import InputError, arg, in_sentence, plural, significant
from truescore.inference.power import MANY_DOF, Noise

# It gives the pilot of a model's metric or, with a reference, of their difference.
PilotOf: TypeAlias = Callable[[str, str | None], Pilot]
# The plan mentions an allowance that raises the variance so many times.
_NOTICEABLE = 1.1
_FEWEST_GROUPS = 5
_MISLEADING = (LEAK, NONRANDOM_LABELS)
# A search's scores are of the candidates that it chose, and monitoring mixes periods.
UNPLANNED = ("search", "monitoring")


@dataclass(frozen=True)
class Planner:
    """Plans a test of `model` on one metric, alone or against a `reference`. `values` has both models' values."""

    document: Document
    metric: str
    entry: GlossaryEntry
    model: str
    reference: str | None
    values: dict[str, float]
    pilot_of: PilotOf

    def for_width(self, width: float) -> Plan:
        """Plan an interval of this full width, for the model's value or else for its difference from the reference."""
        noise = self._noise(self.model, self.reference)
        alpha = self.document.alpha
        with_margin = noise.with_margin(alpha)
        size = self._size(lambda noise, growth, runs: noise.width(alpha, growth, runs) <= width, with_margin)
        subject = f"the {self._title} of {self.model}"
        if self.reference is not None:
            subject = f"the gap in {self._title} between {self._pair}"
        elif len(self.document.models) == 1:
            subject = f"the model's {self._title}"
        aim = f"For a {self.document.level} interval of full width {width:g} on {subject}"
        return replace(
            self._plan(aim, size, noise, list(self._of_a_small_pilot(noise, _is_raised(with_margin, noise)))),
            width=width,
        )

    def for_difference(self, gap: float, power: float) -> Plan:
        """Plan a test that shows a true gap of this size between the model and the reference, with this power."""
        assert self.reference is not None
        alpha = self.document.alpha
        seen = self._noise(self.model, self.reference)
        noise = self._for_a_gap(seen, gap)
        midpoint_power = self._midpoint_power(gap, noise.tests)

        def is_enough(noise: Noise, growth: float, runs: int | None) -> bool:
            return noise.power(gap, alpha, growth, runs) * midpoint_power(growth, runs) >= power

        with_margin = noise.with_margin(alpha, power)
        size = self._size(is_enough, with_margin)
        often = say.level(power)
        aim = f"To show a true gap of {gap:g} in {self._title} between {self._pair} with {often} power"
        chance = f"If the gap is real, {often} of such tests give a verdict at {self.document.level} confidence."
        assumed = [
            chance,
            *self._of_the_gap(seen, noise),
            *self._of_a_small_pilot(seen, _is_raised(with_margin, noise)),
        ]
        plan = self._plan(aim, size, noise, assumed)
        return replace(plan, difference=gap, power=power)

    @property
    def _title(self) -> str:
        return in_sentence(self.entry.title)

    @property
    def _pair(self) -> str:
        """The two sides of the comparison, in words."""
        if self.reference != BASELINE:
            return f"{self.model} and {self.reference}"
        is_listed = self.metric in self.document.glossary
        baseline = baseline_in_words(self.document, self.metric) if is_listed else "the baseline"
        return f"{self.model if len(self.document.models) > 1 else 'the model'} and {baseline}"

    @property
    def _groups(self) -> int | None:
        """The pilot's number of groups, if its rows come in groups."""
        return next((unit.count for unit in self._factors if unit.kind == GROUPS), None)

    @property
    def _factors(self) -> tuple[UnitCount, ...]:
        return self.document.units, *self.document.other_units

    def _noise(self, model: str, reference: str | None) -> Noise:
        """Return the pilot's noise, or refuse with the reason that it has none."""
        pilot = self.pilot_of(model, reference)
        if pilot.noise is None:
            raise InputError(f"This pilot allows no plan for {self._title}: {pilot.reason}.", argument="metric")
        return pilot.noise

    def _for_a_gap(self, noise: Noise, gap: float) -> Noise:
        """Return the noise of the difference, if the two models truly differ by `gap`."""
        assert self.reference is not None
        least, most = self.entry.limits or (-inf, inf)
        alone = (self.pilot_of(model, None).noise for model in {self.model, self.reference} - {BASELINE})
        unrelated = 2 * max((side.sources.over_rows for side in alone if side), default=inf)
        seen = abs(self.values[self.model] - self.values[self.reference])
        return noise.for_a_gap(gap, seen, most - least, unrelated)

    def _midpoint_power(self, gap: float, tests: float) -> Callable[[float, int | None], float]:
        """Return the chance of also showing which model is nearer the metric's target, by growth and runs."""
        if self.entry.target is None:
            return lambda growth, runs: 1.0
        noise = with_fields(self._noise(self.model, None), tests=tests)
        distance = min(abs(value - self.entry.target) for value in self.values.values()) + gap / 2
        return lambda growth, runs: noise.power(distance, self.document.alpha, growth, runs)

    def _size(self, goal: Goal, noise: Noise) -> Size:
        """Return the smallest test that reaches the goal, or refuse if the pilot cannot tell."""
        pilot = self.pilot_of(self.model, self.reference)
        units = self._groups or self.document.rows
        least = max(ceil(pilot.least_growth * units), ceil(MIN_CLUSTERS * units / self.document.rows), _FEWEST_GROUPS)
        if not noise.sources.variance + noise.pseudo_row > 0:
            raise InputError(
                f"This pilot allows no plan for {self._title}, because it shows no variation from row to row. Use a "
                "larger pilot, of models that differ.",
                argument="metric",
            )
        if pilot.labels:
            size = size_in_labels(goal, noise, pilot.labels, units)
        else:
            size = (size_with_runs if noise.sources.spreads else size_in_rows)(goal, noise, units, least)
        if size is None:
            raise InputError(
                f"Not even a trillion {self.document.row_names[1]} would do. Plan for a larger {arg('difference')} or "
                f"{arg('width')}."
            )
        return size

    def _rows_in(self, units: int) -> int:
        """Return the rows of a test of so many units, rounded up unless they are the pilot's own."""
        now = self._groups or self.document.rows
        if units == now:
            return self.document.rows
        return roughly(roughly(units, FIGURES) * self.document.rows / now, FIGURES)

    def _plan(self, aim: str, size: Size, noise: Noise, assumed: list[str]) -> Plan:
        """Round a size, and put it into words."""
        document = self.document
        rows = self._rows_in(size.units)
        groups = self._groups and (size.units if size.units == self._groups else roughly(size.units, FIGURES))
        labelled = self.pilot_of(self.model, self.reference).labels
        labels = size.labels and min(roughly(size.labels, FIGURES), rows)
        counts = sorted({spread.count for spread in noise.sources.spreads})
        runs_now = " to ".join(f"{count:,}" for count in counts) + " runs"
        needed = self._in_words(rows, groups)
        present = self._in_words(document.rows, self._groups)
        if labelled:
            needed = f"{labels:,} human labels of each model, on {needed}"
            present = f"{labelled.labels:,} labels on {present}"
        if size.runs:
            each = "each recipe" if len(noise.sources.spreads) > 1 else "the recipe"
            needed += f" and {size.runs:,} training runs of {each}"
            present += f" and {runs_now}"
        has_runs = not counts or (size.runs_alone or inf) <= counts[0]
        is_met = size.labels <= labelled.labels if labelled and size.labels else rows <= document.rows and has_runs
        sentences = [f"{aim}, plan on about {needed}.", f"This test has {present}{', which is enough' * is_met}."]
        if size.runs and not is_met:
            sentences += self._alternatives(size, runs_now)
        return Plan(
            summary=" ".join(sentences),
            assumptions=(*self._of_the_design(noise, bool(labelled)), *assumed),
            metric=self.metric,
            confidence=document.confidence,
            rows=rows,
            groups=groups,
            runs=size.runs,
            labels=labels,
            rows_alone=size.units_alone and self._rows_in(size.units_alone),
            runs_alone=size.runs_alone,
            model=self.model,
            reference=self.reference,
        )

    def _in_words(self, rows: int, groups: int | None) -> str:
        counted = plural(rows, *self.document.row_names)
        return f"{plural(groups, 'group')} ({counted})" if groups else counted

    def _alternatives(self, size: Size, runs_now: str) -> list[str]:
        """Say what rows alone and runs alone could do, except where that is the plan itself."""
        name = GROUPS if self._groups else self.document.row_names[1]
        sentences = []
        if size.units_alone is None:
            sentences.append(f"With only {runs_now}, no number of {name} would do.")
        elif size.units_alone != size.units:
            sentences.append(
                f"With only {runs_now}, it would take about {roughly(size.units_alone, FIGURES):,} {name}."
            )
        if size.runs_alone is None:
            sentences.append(f"On the present {name}, no number of runs would do.")
        elif size.runs_alone != size.runs:
            sentences.append(f"On the present {name}, it would take about {size.runs_alone:,} runs.")
        return sentences

    def _of_the_design(self, noise: Noise, has_labels: bool) -> Iterator[str]:
        """Yield what the plan assumes of the new rows."""
        document = self.document
        rows = document.row_names[1]
        kinds = [unit.kind for unit in self._factors]
        for code in _MISLEADING:
            if any(finding.code == code for finding in document.findings):
                yield f"This test has the finding {code}, so it may be a poor guide to the new test."
        if has_labels:
            yield f"The labels go to a random sample of the {rows}, and the judge stays as good as it is here."
        else:
            yield f"The new {rows} are like this test's{', with weights like theirs' * document.weighted}."
        if GROUPS in kinds and not has_labels:
            yield f"The new groups are as large as this test's. More {rows} of the same groups would add much less."
        if TIME_BLOCKS in kinds:
            yield (
                f"The period grows in step with the {rows}{' too' * (GROUPS in kinds)}, and the models' errors do not "
                "drift over that longer period."
            )
        if document.folds or document.cross_validation:
            yield (
                f"The plan is for the same way of splitting, on more {rows}. Models that train on more {rows} usually "
                "improve, which can change their scores and gaps."
            )
        if len(noise.sources.spreads) == 1 and self.reference not in (None, BASELINE):
            yield "The model that was trained only once stays as it is."

    def _of_the_gap(self, seen: Noise, noise: Noise) -> Iterator[str]:
        """Yield what the plan assumes of the two models and of their test."""
        if _is_raised(noise, seen):
            yield (
                "Models that differ by this much must disagree more than they do in this test. The plan allows for "
                f"that{'' if noise.is_counted else ', but only roughly'}."
            )
        if noise.tests > 1:
            yield "The verdict allows for comparing all of this test's models. Testing only this pair would take less."
        if self.entry.target is not None:
            yield (
                f"The better model stays as far from the ideal of {self.entry.target:g} as it is here, and the other "
                "model is further away on the same side."
            )

    def _of_a_small_pilot(self, noise: Noise, has_margin: bool) -> Iterator[str]:
        """Yield a warning if the pilot's variance rests on so little that the plan could be far off."""
        sources = noise.sources
        dof = sources.dof
        if noise.is_counted and noise.step:
            # The variance of a difference in counts rests on the rows on which the models disagree.
            dof = min(dof, max(2 * sources.variance / noise.step**2, 2))
        if not sources.variance:
            yield "The results do not vary at all in this test. Any variation in the new test would need a larger size."
        elif dof < MANY_DOF:
            low, high = (significant(dof / 2 / gammaincinv(dof / 2, tail), 2) for tail in (0.9, 0.1))
            yield (
                "This test is too small to show well how the results vary. Their true variance could be "
                f"{low} to {high} times what this test shows, and the size that you need changes with it."
                + " The plan has a margin for that."
                * has_margin
            )


def _is_raised(noise: Noise, before: Noise) -> bool:
    """Say whether an allowance has raised the variance by enough to mention."""
    return noise.sources.variance > _NOTICEABLE * before.sources.variance


def leading_models(entry: GlossaryEntry, values: dict[str, float]) -> list[str]:
    """Return the models that have a value, from best to worst. Ties go by name."""
    scored = (model for model, value in values.items() if model != BASELINE and not isnan(value))
    return sorted(scored, key=lambda model: (-entry.utility(values[model]), model))


def recorded_pilot(document: Document, metric: str, model: str, reference: str | None) -> Pilot | None:
    """Return the document's pilot of a model's metric or of a pair's difference, or None if it has none."""
    sides = {model, reference}
    matching = (
        pilot for pilot in document.pilots if pilot.metric == metric and {pilot.model, pilot.reference} == sides
    )
    return next(matching, None)


def with_pilots(document: Document, assessment: Assessment) -> Document:
    """Add what a saved result needs to plan: every score's noise, and that of the pairs a reader is likely to ask for.

    With up to ten models those are all pairs. With more, they are the pairs among the leading ten on each metric.
    """
    if not document.intervals or document.kind in UNPLANNED:
        return document
    pilots = []
    for metric in assessment.metrics:
        values = {model: assessment.estimate(model, metric).value for model in assessment.models}
        models = leading_models(document.glossary[metric.name], values)
        if metric is assessment.main:
            # The leaderboard breaks ties by other metrics.
            models = [model for model in document.shown_models if model in models]
        references = [None, BASELINE] if document.has_baseline else [None]
        pairs = [*product(models, references), *combinations(models[:MOST_MODELS_PAIRED], 2)]
        pilots += [pilot_of(assessment, metric, *pair) for pair in pairs]
    return with_fields(document, pilots=tuple(pilots))
