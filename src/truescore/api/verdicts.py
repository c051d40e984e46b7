"""How new rows stand to each part of a model's promise, and the answer that those verdicts add up to."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from truescore.errors import plural
from truescore.inference.estimate import Estimate

# On fewer rows the intervals are so wide that nearly any model agrees with its promise.
_FEW_ROWS = 30
AGREES = "agrees with"


class Outcome(Enum):
    """What new rows show about one part of a promise."""

    KEPT = auto()
    BROKEN = auto()
    # A figure that is neither better nor worse for being higher has moved.
    CHANGED = auto()
    UNCHECKED = auto()


@dataclass(frozen=True)
class Verdict:
    """The outcome for one `subject` of a promise, such as a metric, with a sentence that gives the figures."""

    subject: str
    outcome: Outcome
    sentence: str
    # This names the metric that the figures are of. Calibration has none.
    metric: str | None = None
    # The figure on the new rows, and the figure that it was compared with.
    observed: Estimate | None = None
    promised: Estimate | None = None

    def as_data(self) -> dict[str, object]:
        """Return the verdict as the data of its JSON."""
        figures = {"observed": self.observed, "promised": self.promised}
        return (
            vars(self)
            | {"outcome": self.outcome.name.lower()}
            | {name: estimate and vars(estimate) for name, estimate in figures.items()}
        )


def agreement_key(verdicts: Sequence[Verdict]) -> list[str]:
    """Return a sentence on why a figure outside its promised range can agree with the promise, if any agrees."""
    if not any(AGREES in verdict.sentence for verdict in verdicts):
        return []
    return [f'"{AGREES.capitalize()}" means that the gap could be chance, since both figures are estimates.']


def overall_outcome(verdicts: Sequence[Verdict]) -> Outcome:
    """Return the outcome of the whole promise, which `answer` puts into words."""
    outcomes = {verdict.outcome for verdict in verdicts}
    gravest_first = (Outcome.BROKEN, Outcome.CHANGED, Outcome.KEPT)
    return next((outcome for outcome in gravest_first if outcome in outcomes), Outcome.UNCHECKED)


def answer(verdicts: Sequence[Verdict], rows: int) -> str:
    """Say whether the model keeps its promise on this many rows, and name the parts that it does not keep."""
    broken, changed, unchecked = (
        ", ".join(verdict.subject for verdict in verdicts if verdict.outcome is outcome)
        for outcome in (Outcome.BROKEN, Outcome.CHANGED, Outcome.UNCHECKED)
    )
    counted = plural(rows, "row")
    if broken:
        return f"The model does not keep its promise on {counted}. It fails on: {broken}."
    if all(verdict.outcome is Outcome.UNCHECKED for verdict in verdicts):
        return f"The promise could not be checked on {counted}."
    sentences = [f"The model keeps its promise, as far as {counted} can show."]
    if rows < _FEW_ROWS:
        sentences = [f"Nothing contradicts the model's promise, but {counted} can show very little."]
    if changed:
        sentences = [f"The model scores as promised, as far as {counted} can show, but this has changed: {changed}."]
    if unchecked:
        sentences.append(f"Not checked: {unchecked}.")
    return " ".join(sentences)
