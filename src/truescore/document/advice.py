"""What a result advises, and the words that its kinds of advice share."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite

from truescore.analysis.assessment import roughly
from truescore.analysis.leaderboard import Standing
from truescore.data.clusters import GROUPS, MIN_CLUSTERS, TIME_BLOCKS
from truescore.data.output import BASELINE
from truescore.document import wording as say
from truescore.document.recipes import main_uncertainty, what_helps
from truescore.document.records import Document
from truescore.errors import in_sentence

_STOCK_TARGET_NAMES = ("y", "y_true", "y_test", "truth", "true", "target", "label", "obs", "actual", "class")
_VERY_LIKELY = 0.9


@dataclass(frozen=True)
class Advice:
    """What to do, the claim that justifies it, and the sentences with the figures behind that claim."""

    action: str
    claim: str
    support: Sequence[str] = ()
    # The models that `action` tells the reader to take.
    recommended: Sequence[str] = ()
    # Where a rule or a finding forbids the action, this sentence takes its place if the claim needs one.
    without_action: str = ""

    @property
    def opening(self) -> str:
        """The action and the claim together, where the claim does not repeat the name that the action ends with."""
        claim = self.claim
        for model in self.recommended:
            if self.action.endswith(f" {model}.") and claim.startswith(f"{model} is "):
                claim = f"It{claim.removeprefix(model)}"
        return f"{self.action} {claim}".strip()


def at_predicting(document: Document) -> str:
    """Return " at predicting" and the target's name, or "" if the target has no name that says anything."""
    is_named = document.target and document.target.lower() not in _STOCK_TARGET_NAMES
    return f" at predicting {document.target}" if is_named else ""


def baseline_in_words(document: Document, metric: str | None = None) -> str:
    """Name the baseline of a metric, by default the main one: by the user's name for it, or else by what it does."""
    if document.baseline == "given":
        return document.baseline_model or document.baseline_name or "the baseline"
    if document.glossary[metric or document.main_metric].title.startswith("Net benefit "):
        return "treating all or none"
    return "guessing" if document.task in ("binary", "multiclass", "multilabel") else "a constant prediction"


def baseline_sentence(document: Document, places: int) -> str:
    """Say what the baseline scores on the main metric, or return "" where that tells the reader nothing."""
    value = document.value(BASELINE)
    if not isfinite(value) or document.main.gameable or document.main.target is not None:
        return ""
    name = baseline_in_words(document)
    subject = name if name == document.baseline_model else name[0].upper() + name[1:]
    if name == "guessing" and document.main.reads == "labels":
        subject = "The best constant guess"
    return f"{subject} scores {say.number(value, places)}."


def likely(document: Document) -> str:
    """Say how sure an interval's bound is, in words that suit the result's confidence."""
    return "very likely" if document.confidence >= _VERY_LIKELY else "probably"


def score_sentence(document: Document, standing: Standing, subject: str = "Its") -> str:
    """Give a model's value on the main metric, and how poor the true value could be."""
    main = document.main
    places = say.decimals(standing)
    opening = f"{subject} {in_sentence(main.title)} is {say.number(standing.value, places)}"
    if main.best == "higher" and isfinite(standing.low):
        return f"{opening}, and {likely(document)} at least {say.number(standing.low, places)}."
    if main.best == "lower" and isfinite(standing.high):
        return f"{opening}, and {likely(document)} at most {say.number(standing.high, places)}."
    if isfinite(standing.high - standing.low):
        return f"{opening}, and {likely(document)} between {say.span(standing, places).replace(' to ', ' and ')}."
    return f"{opening}."


def evidence_name(document: Document) -> str:
    """Name what a larger test needs more of. More rows of the same groups add little."""
    return GROUPS if document.units.kind == GROUPS else document.row_names[1]


def settling_sentence(document: Document, rows_needed: float | None) -> str:
    """Say how large a test would settle an open comparison, in groups where the rows come in groups."""
    name = evidence_name(document)
    if document.rows >= MIN_CLUSTERS and (uncertainty := main_uncertainty(document)):
        return f"Add {what_helps(uncertainty, name)} to settle it."
    if rows_needed is None or not isfinite(rows_needed):
        return f"Test on more {name} to settle it."
    size = document.units.count if name == GROUPS else document.rows
    period = " over a longer period" if document.units.kind == TIME_BLOCKS else ""
    needed = roughly(size * rows_needed / document.rows)
    return f"About {needed:,} {name}{period} would settle it, and this test has {size:,}."
