"""How each recipe's training runs differ, and whether more runs or more rows would narrow an interval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isnan

from truescore.analysis.assessment import Assessment
from truescore.analysis.leaderboard import Standing
from truescore.inference.estimate import Number
from truescore.inference.runs import run_values
from truescore.summaries.summary import NoInterval


@dataclass(frozen=True)
class Uncertainty:
    """Where the uncertainty of the main metric comes from: of a model's value, or of its gap to a `rival`."""

    rival: str | None
    # The share of the variance that is due to the training runs, and not to the rows.
    share_of_runs: Number
    # The interval's width with `more_runs` runs of each recipe, and with twice the rows, over its present width.
    more_runs: int
    width_with_more_runs: Number
    width_with_more_rows: Number


@dataclass(frozen=True)
class Recipe:
    """A model that was trained several times, with the main metric of each run."""

    model: str
    values: tuple[Number, ...]
    uncertainty: Uncertainty | None


def recipes(assessment: Assessment) -> Iterator[Recipe]:
    """Yield each model whose main metric is a mean over training runs."""
    for model in assessment.models:
        if assessment.has_runs(assessment.main, model):
            values = run_values(assessment.main, assessment.scored(model))
            yield Recipe(model, tuple(values.tolist()), _uncertainty(assessment, model))


def gap_uncertainty(assessment: Assessment, standings: Sequence[Standing]) -> Uncertainty | None:
    """Return the sources of uncertainty in the gap between the two leading models, if either is a recipe."""
    models = [standing.model for standing in standings[:2] if not isnan(standing.value)]
    return _uncertainty(assessment, *models) if len(models) == 2 else None


def _uncertainty(assessment: Assessment, model: str, rival: str | None = None) -> Uncertainty | None:
    """Return the sources of uncertainty, or None without runs, without an interval, or where nothing varies."""
    main = assessment.main
    if not assessment.has_runs(main, model, rival or model) or isnan(assessment.estimate(model, main).low):
        return None
    if rival is not None and (gap := assessment.compare(rival, model, main)).low == gap.high:
        return None
    try:
        sources = assessment.variance_sources(main, model, rival)
    except NoInterval:
        return None
    alpha = assessment.settings.alpha
    if not sources.reach(alpha) > 0 or isnan(sources.share_of_runs):
        return None
    more_runs = 2 * max(spread.count for spread in sources.spreads)
    # The widths are compared with the same forecast of the present one, so that its roughness cancels.
    present, *widths = (sources.at(*design).reach(alpha) for design in [(1, None), (1, more_runs), (2, None)])
    return Uncertainty(rival, sources.share_of_runs, more_runs, *(min(width / present, 1.0) for width in widths))


def compares_single_fits(assessment: Assessment) -> bool:
    """Say whether there are verdicts between models of which each was fitted just once."""
    data = assessment.data
    if len(data.models) < 2 or not assessment.settings.intervals or assessment.main.summary.pools_runs:
        return False
    return data.folds is None and not any(output.runs for output in data.models.values())
