"""A finding: something that could fool the reader of a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """`code` is stable. The message says what was seen, why it matters and what to do."""

    code: str
    message: str
