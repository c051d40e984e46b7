"""How far some work has come, with a bar for a terminal or a notebook."""

from importlib.util import find_spec
from time import monotonic
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich import progress

# Work that is over sooner would only flash a bar.
_SECONDS_BEFORE_A_BAR = 0.25


class Progress:
    """Counts finished steps, and shows a bar once the work has taken a moment. With a total of 0 there is none."""

    def __init__(self, total: int = 0, title: str = "Fitting") -> None:
        self.title = title
        self.total = total
        self.done = 0
        self._run = 0
        self._start = monotonic()
        self._bar: progress.Progress | None = None

    @property
    def elapsed(self) -> float:
        return monotonic() - self._start

    @property
    def remaining(self) -> float:
        """The estimated seconds left. Reused fits took no time, and say nothing of the others."""
        return self.elapsed / max(self._run, 1) * max(self.total - self.done, 0)

    def advance(self, reused: bool = False) -> None:
        """Count one more step as done, and update or start the bar. A `reused` step took no time."""
        self.done += 1
        self._run += not reused
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=self.done, total=max(self.total, self.done))
        elif self.total and self._run and self.elapsed > _SECONDS_BEFORE_A_BAR:
            self._bar = _started_bar(self.title, self.done, self.total)

    def close(self) -> None:
        if self._bar is not None:
            # Progress.stop would print an empty line where there is no terminal.
            self._bar.live.stop()
            self._bar = None


def _started_bar(title: str, done: int, total: int) -> "progress.Progress":
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    can_draw = console.is_terminal or (console.is_jupyter and find_spec("ipywidgets"))
    columns = title, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    bar = progress.Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not can_draw)
    bar.add_task("", total=total, completed=done)
    bar.start()
    return bar
