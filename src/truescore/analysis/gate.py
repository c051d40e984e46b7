"""What keeps every rule from holding, whatever the scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from truescore.analysis.findings import Finding
from truescore.errors import InputError, arg, listing, quote

Accept: TypeAlias = str | Iterable[str] | None
LEAK, NONRANDOM_LABELS = "leaky-column", "nonrandom-labels"


@dataclass(frozen=True)
class Gate:
    """The failed fits, the leak or the doubtful human labels, if any, that keep every rule from holding."""

    # The models of which a fit failed, and those that have no score at all, with the reason.
    failed: tuple[str, ...] = ()
    unscored: dict[str, str] = field(default_factory=dict)
    has_leak: bool = False
    leaky_columns: tuple[str, ...] = ()
    accepts_leak: bool = False
    has_nonrandom_labels: bool = False
    accepts_nonrandom_labels: bool = False

    def accepting(self, accept: Accept) -> "Gate":
        """Return the gate with the findings waived that `accept` names. A code that cannot be waived is refused."""
        if accept is None:
            return self
        codes = list(accept) if isinstance(accept, Iterable) and not isinstance(accept, str) else [accept]
        if others := [code for code in codes if code not in (LEAK, NONRANDOM_LABELS)]:
            raise InputError(
                f"{arg('accept')} takes only {LEAK} and {NONRANDOM_LABELS}, the only findings that can be waived, but "
                f"was given {quote(others[0])}.",
                argument="accept",
            )
        return replace(
            self,
            accepts_leak=self.accepts_leak or LEAK in codes,
            accepts_nonrandom_labels=self.accepts_nonrandom_labels or NONRANDOM_LABELS in codes,
        )

    def given(self, findings: Sequence[Finding]) -> "Gate":
        """Return the gate with what the findings report: a leak and its columns, or labels that do not look random."""
        if any(finding.code == NONRANDOM_LABELS for finding in findings):
            return replace(self, has_nonrandom_labels=True)
        if leaks := [finding for finding in findings if finding.code == LEAK]:
            return replace(self, has_leak=True, leaky_columns=tuple(name for leak in leaks for name in leak.columns))
        return self

    @property
    def is_leaking(self) -> bool:
        """Whether a leak was found and the user has not accepted it."""
        return self.has_leak and not self.accepts_leak

    @property
    def doubts_labels(self) -> bool:
        """Whether the human labels do not look like a random sample, and the user has not accepted that."""
        return self.has_nonrandom_labels and not self.accepts_nonrandom_labels

    @property
    def obstacle(self) -> str | None:
        """The reason that no rule can hold, or None if nothing stands in the way."""
        if self.failed:
            return f"fits of {listing(self.failed, 3)} failed, and no rule can hold until those failures are fixed"
        if self.is_leaking:
            return (
                "a column seems to leak the target. Drop the column, or if it is known at prediction time, use "
                f"{arg('accept')} {LEAK}"
            )
        if self.doubts_labels:
            return (
                "the labelled items do not look like a random sample. If they were drawn at random, use "
                f"{arg('accept')} {NONRANDOM_LABELS}"
            )
        return None
