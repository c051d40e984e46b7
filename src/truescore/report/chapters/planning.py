"""The section on how much more data would settle a comparison that is unclear."""

from contextlib import suppress
from math import floor, inf, isnan, log10

from truescore.analysis.pilots import Pilot
from truescore.data.output import BASELINE
from truescore.document import wording as say
from truescore.document.contest import contest_of
from truescore.document.pilot_plans import Planner, recorded_pilot
from truescore.document.plan import Plan
from truescore.document.records import Document
from truescore.document.sections import Table
from truescore.errors import InputError, in_sentence, significant
from truescore.inference.estimate import INCONCLUSIVE, Difference
from truescore.inference.power import POWER
from truescore.report.blocks import Chapter
from truescore.report.sheets import sheets_of

# A gap under this share of its interval's reach says nothing of the true gap's size, so larger ones are planned for.
_TELLING = 0.25


def planning_chapter(document: Document) -> Chapter | None:
    """Return the section, or None unless the leader's lead could be chance and the result allows a plan."""
    if (
        not document.pilots
        or document.threshold
        or (document.gate and (document.gate.failed or document.gate.is_leaking))
    ):
        return None
    reference, gap = _nearest_rival(document)
    if gap is None or gap.verdict != INCONCLUSIVE or not 0 < gap.high - gap.low < inf or isnan(gap.value):
        return None
    values = {model: document.value(model) for model in (document.leader, reference)}
    metric = document.main_metric

    def pilot(model: str, other: str | None) -> Pilot:
        return recorded_pilot(document, metric, model, other) or Pilot(metric, model, other)

    planner = Planner(document, metric, document.main, document.leader, reference, values, pilot)
    least, most = document.main.limits or (-inf, inf)
    sizes = _round_gaps(max(abs(gap.value), _TELLING * (gap.high - gap.low) / 2))
    plans = {}
    for size in sizes:
        with suppress(InputError):
            if size < most - least:
                plans[size] = planner.for_difference(size, POWER)
    if (nearest := plans.get(sizes[1])) is None:
        return None
    seen = f"The gap in this test is {significant(abs(gap.value), 2)}, which could be chance." if gap.value else ""
    note = "A smaller test may also settle the choice, by showing that the gap is too small to matter. " * (
        reference != BASELINE
    )
    note += "For another gap, metric or pair of models, use plan in Python or the command truescore plan."
    table = _table(document, list(plans.values()), list(nearest.assumptions))
    return Chapter("How much more data would settle it?", f"{seen} {nearest.summary}".strip(), note, sheets_of([table]))


def _nearest_rival(document: Document) -> tuple[str, Difference | None]:
    """Return the runner-up and its gap to the leader or, for a lone model that is ahead of the baseline, that gap."""
    if rivals := contest_of(document).scored:
        return rivals[0].standing.model, rivals[0].gap
    utility = document.main.utility
    is_ahead = utility(document.value(document.leader)) > utility(document.value(BASELINE))
    return BASELINE, document.difference(BASELINE, document.leader, document.main_metric) if is_ahead else None


def _round_gaps(size: float) -> list[float]:
    """Return four gaps from the series 1, 2, 5, 10 and so on, of which the second is the nearest to `size`."""
    power = floor(log10(size))
    series = [float(f"{digit}e{exponent}") for exponent in range(power - 1, power + 2) for digit in (1, 2, 5)]
    nearest = min(range(len(series)), key=lambda index: abs(log10(series[index] / size)))
    return series[nearest - 1 : nearest + 3]


def _table(document: Document, plans: list[Plan], notes: list[str]) -> Table:
    """Tabulate the size of the whole test that each gap needs."""
    headings = {
        "labels": "Human labels",
        "groups": "Groups",
        "rows": document.row_names[1].capitalize(),
        "runs": "Training runs",
    }
    columns = {name: heading for name, heading in headings.items() if getattr(plans[0], name)}
    rows = [[f"{plan.difference:g}", *(f"{getattr(plan, name):,}" for name in columns)] for plan in plans]
    title = f"Test size for {say.level(POWER)} power"
    return Table(title, [f"True gap in {in_sentence(document.main.title)}", *columns.values()], rows, notes=notes)
