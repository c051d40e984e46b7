"""What could undo an answer: a result's findings, with those of one kind merged into one."""

import re
from dataclasses import dataclass

from truescore.analysis.findings import Finding
from truescore.analysis.gate import LEAK, NONRANDOM_LABELS, Gate
from truescore.document.records import Document
from truescore.document.sentences import joined
from truescore.errors import quote

# With one of these findings, the scores themselves may be wrong.
_SEVERE = (
    LEAK,
    NONRANDOM_LABELS,
    "failed-fits",
    "inverted-scores",
    "class-order",
    "future-in-training",
    "nothing-judged",
    "doubtful-promise",
)
# These findings say that the score does not hold for all rows.
_DOUBTS = ("weak-slice", "drift")
# A sentence ends at a full stop that is outside quotation marks, and before a capital letter or a quotation.
_SENTENCE = re.compile(r"""(?:"[^"]*"|[^"]|")+?(?:\.(?= ["`A-Z-])|$)""")


@dataclass(frozen=True)
class Caveat:
    """The findings of one code, told as one. `private` is a model's error message, which `text` leaves out."""

    code: str
    text: str
    is_severe: bool
    # It is about the leading model or about all of them, and not only about the others.
    concerns_leader: bool
    private: str = ""

    @property
    def title(self) -> str:
        return self.code.replace("-", " ").capitalize()

    @property
    def lead(self) -> str:
        """The first sentence, which says what was seen."""
        match = _SENTENCE.match(self.text)
        return match[0] if match else self.text


def caveats_of(document: Document) -> list[Caveat]:
    """Return one caveat for each kind of finding, the gravest first.

    That the leader does not beat the baseline is left out where the answer itself says so. The answer on a
    threshold does not.
    """
    by_code: dict[str, list[Finding]] = {}
    for finding in document.findings:
        by_code.setdefault(finding.code, []).append(finding)
    caveats = [_merged(document, findings) for findings in by_code.values()]
    answered = None if document.threshold else "no-better-than-baseline"
    kept = [caveat for caveat in caveats if not (caveat.code == answered and caveat.concerns_leader)]
    return sorted(
        kept, key=lambda caveat: (not caveat.is_severe, not caveat.concerns_leader, caveat.code not in _DOUBTS)
    )


def _merged(document: Document, findings: list[Finding]) -> Caveat:
    """Tell the finding about the best model in full, and name the other models that have one of the same kind."""
    ranks = {model: rank for rank, model in enumerate(document.shown_models)}

    def best_rank(finding: Finding) -> int:
        return min((ranks.get(model, len(ranks)) for model in finding.models), default=0)

    first, *others = sorted(findings, key=best_rank)
    texts = [first.message.removesuffix(first.private).strip()]
    # Findings that name no model, such as those about two columns, differ in more than their figures.
    texts += [finding.message.removesuffix(finding.private).strip() for finding in others if not finding.models]
    if models := list(dict.fromkeys(model for finding in others for model in finding.models)):
        verb = "has" if len(models) == 1 else "have"
        texts.append(f"{joined([quote(model) for model in models])} {verb} a similar problem.")
    gate = document.gate or Gate()
    is_waived = {LEAK: gate.accepts_leak, NONRANDOM_LABELS: gate.accepts_nonrandom_labels}.get(first.code, False)
    is_severe = first.code in _SEVERE and not is_waived
    return Caveat(first.code, " ".join(texts), is_severe, best_rank(first) == 0, first.private)
