"""A progress bar with the time remaining, for a terminal or a notebook."""

import sys
from time import monotonic

_WIDTH = 24


class Progress:
    def __init__(self, total: int = 0) -> None:
        self.total, self.done, self._run = total, 0, 0
        self._start = self._drawn = monotonic()
        self._shown = False
        self._visible = bool(total) and (
            getattr(sys.stderr, "isatty", bool)() or "ipykernel" in type(sys.stderr).__module__
        )

    @property
    def elapsed(self) -> float:
        return monotonic() - self._start

    @property
    def remaining(self) -> float:
        return self.elapsed / max(self._run, 1) * max(self.total - self.done, 0)

    def advance(self, reused: bool = False) -> None:
        self.done += 1
        self._run += not reused
        if self._visible and self._run and monotonic() - self._drawn > 0.25:
            filled = min(_WIDTH * self.done // self.total, _WIDTH)
            minutes, seconds = divmod(round(self.remaining), 60)
            bar = "█" * filled + "░" * (_WIDTH - filled)
            self._write(f"Fitting {bar} {self.done:,} of {self.total:,}, about {minutes}:{seconds:02} left")
            self._drawn, self._shown = monotonic(), True

    def close(self) -> None:
        if self._shown:
            self._write("")
            self._shown = False

    @staticmethod
    def _write(line: str) -> None:
        print(f"\r{line:<78}", end="" if line else "\r", file=sys.stderr, flush=True)
