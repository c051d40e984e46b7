"""Findings: things that could fool the reader of a result. Those here apply to every kind of task."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import numpy as np
from msgspec import Struct

from truescore.analysis.assessment import Assessment
from truescore.analysis.slices import Slice, flagging_metric
from truescore.data.output import BASELINE
from truescore.errors import listing, plural, quote, significant
from truescore.inference.estimate import BETTER, WORSE

_SLICES_NAMED = 4


class Finding(Struct, frozen=True, omit_defaults=True):
    """`code` is stable. The message says what was seen, why it matters and what to do."""

    code: str
    message: str
    # The end of the message, where that is a model's own error. It may quote feature values, so the page leaves it out.
    private: str = ""
    # The table's columns that leak.
    columns: tuple[str, ...] = ()


Check: TypeAlias = Callable[[Assessment, str], Iterable[Finding]]


def who(assessment: Assessment, model: str) -> str:
    return "The model" if len(assessment.models) == 1 else f"Model {quote(model)}"


def once_for_all(assessment: Assessment, *checks: Check) -> Iterator[Finding]:
    """Each check's finding for the first model by name that has it, naming the others that do."""
    for check in checks:
        found = {model: finding for model in sorted(assessment.models) for finding in check(assessment, model)}
        if len(found) < 2:
            yield from found.values()
        else:
            first, *others = found
            yield Finding(found[first].code, f"{found[first].message} Also seen in {listing(others)}.")


def no_better_than_baseline(assessment: Assessment, model: str) -> Iterator[Finding]:
    main = assessment.main
    found = assessment.compare(BASELINE, model, main)
    if found.verdict == BETTER or np.isnan(found.p_value) or model == assessment.data.baseline_model:
        return
    seen = "is worse than" if found.verdict == WORSE else "is not shown to beat"
    is_ahead = assessment.is_ahead(model, main, found.value)
    remedy = "Test it on more rows" if is_ahead else "Check the features and the labels"
    advice = f"so it may have learned nothing of use. {remedy} before relying on it."
    if assessment.is_given(main):
        advice = f"so there is no case for it yet.{' Test it on more rows.' if is_ahead else ''}"
    rival = "the baseline" if assessment.is_given(main) else "a constant prediction"
    yield Finding("no-better-than-baseline", f"{who(assessment, model)} {seen} {rival} on {main.title}, {advice}")


def weak_slices(assessment: Assessment, slices: list[Slice]) -> Iterator[Finding]:
    main = flagging_metric(assessment)
    for model in assessment.models:
        weak = [one for one in slices if one.flagged and one.model == model]
        if not weak:
            continue
        named = ", where ".join(
            f"{one.by} is {quote(one.name)} ({significant(one.estimate(main).value, 3)})"
            for one in weak[:_SLICES_NAMED]
        )
        if len(weak) > _SLICES_NAMED:
            named += f", and in {plural(len(weak) - _SLICES_NAMED, 'more slice')}"
        yield Finding(
            "weak-slice",
            f"{who(assessment, model)} has a worse {main.title} where {named} than on the other rows, beyond what "
            "trying this many slices explains. The overall score hides this: look at those rows before using the "
            "model on them.",
        )
