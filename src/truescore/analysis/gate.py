"""What keeps every rule from holding, whatever the scores."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from truescore.errors import InputError, arg, quote

Accept: TypeAlias = str | Iterable[str] | None
LEAK = "leaky-column"


def accepted_codes(accept: Accept) -> frozenset[str]:
    codes = [accept] if isinstance(accept, str) else list(accept or ())
    if others := [code for code in codes if code != LEAK]:
        raise InputError(
            f"{arg('accept')} takes only {LEAK}, the one finding that can be waived, but has {quote(others[0])}.",
            argument="accept",
        )
    return frozenset(codes)


@dataclass(frozen=True)
class Gate:
    # What a fit failed of, such as 'model "tree"', and the models that have no score at all, with the reason.
    failed: str | None = None
    unscored: Mapping[str, str] = field(default_factory=dict)
    has_leak: bool = False
    accepted: frozenset[str] = frozenset()

    def accepting(self, accept: Accept) -> "Gate":
        return replace(self, accepted=self.accepted | accepted_codes(accept))

    @property
    def obstacle(self) -> str | None:
        if self.failed:
            return f"fits of {self.failed} failed, and no rule holds until they are mended"
        if self.has_leak and LEAK not in self.accepted:
            return (
                f"a column seems to leak the target. Drop it, or if it is known when predicting, {arg('accept')} {LEAK}"
            )
        return None
