"""The records that a survival result adds to the JSON."""

from truescore.document.details import ListedRow


class MissedEvent(ListedRow, frozen=True, kw_only=True):
    """An event that came early, though the model put its risk low. `risk` is by the last horizon."""

    duration: float
    score: float | None = None
    risk: float | None = None
