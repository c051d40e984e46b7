"""How new rows stand to each part of a model's promise, and the answer that those verdicts add up to."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from truescore.errors import plural

# On fewer rows the intervals are so wide that nearly any model agrees with its promise.
_FEW_ROWS = 30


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
