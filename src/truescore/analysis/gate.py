"""What keeps every rule from holding, whatever the scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from truescore.analysis.findings import Finding
from truescore.errors import InputError, arg, listing, quote

Accept: TypeAlias = str | Iterable[str] | None
LEAK = "leaky-column"


@dataclass(frozen=True)
class Gate:
    """The failed fits and the leak, if any, that keep every rule from holding whatever the scores."""

    # The models of which a fit failed, and those that have no score at all, with the reason.
    failed: tuple[str, ...] = ()
    unscored: dict[str, str] = field(default_factory=dict)
    has_leak: bool = False
    leaky_columns: tuple[str, ...] = ()
    accepts_leak: bool = False

    def accepting(self, accept: Accept) -> "Gate":
        """Return the gate with the leak waived if `accept` names it. Any other code is refused."""
        if accept is None:
            return self
        codes = list(accept) if isinstance(accept, Iterable) and not isinstance(accept, str) else [accept]
        if others := [code for code in codes if code != LEAK]:
            raise InputError(
                f"{arg('accept')} takes only {LEAK}, the only finding that can be waived, but was given "
                f"{quote(others[0])}.",
                argument="accept",
            )
        return replace(self, accepts_leak=self.accepts_leak or bool(codes))

    def given(self, findings: Sequence[Finding]) -> "Gate":
        """Return the gate with the leak and its columns recorded, if the findings report one."""
        if leaks := [finding for finding in findings if finding.code == LEAK]:
            return replace(self, has_leak=True, leaky_columns=tuple(name for leak in leaks for name in leak.columns))
        return self

    @property
    def is_leaking(self) -> bool:
        """Whether a leak was found and the user has not accepted it."""
        return self.has_leak and not self.accepts_leak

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
        return None
