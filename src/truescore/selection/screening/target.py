"""What the screening asks of a target. Each task answers in its own way."""

from typing import Protocol, Self

from truescore.data.arrays import Array, Codes, Floats, Rows, Vector
from truescore.selection.screening.columns import Columns


class Target(Protocol):
    """A target as the checks of a feature table see it, with its task's tests of whether a column gives it away."""

    @property
    def truth(self) -> Array: ...

    @property
    def part(self) -> str:
        """What a message calls this target where it is one of several parts, such as "a label"."""

    @property
    def table(self) -> Floats:
        """The target as one or more columns of numbers, whose means a feature may predict."""

    @property
    def as_one_number(self) -> Floats:
        """The target as one number for each row, for an analysis of variance."""

    def take(self, rows: Rows) -> Self: ...

    def sample(self) -> Rows:
        """Return up to a few thousand rows in which a leak would show."""

    def likeness(self, first: Rows, second: Rows) -> float:
        """Return how alike the targets of paired rows are: 0 by chance, and 1 if they are the same."""

    def close_guess(self, column: Vector) -> Floats:
        """Predict `table` from one column, as closely as is cheap."""

    def skill(self, predicted: Floats) -> float:
        """Score predictions of `table`, from 0.5 for chance to 1 for perfect."""

    def skill_in_words(self, skill: float) -> tuple[str, float]:
        """Return the name of a measure that a reader knows, such as ROC AUC, and this skill on its scale."""

    def is_plain_copy(self, column: Vector) -> bool:
        """Say whether a column copies the target so plainly that even a tiny table shows it."""

    def is_exact(self, column: Vector) -> bool:
        """Say whether a column is the target in another form, with nothing lost."""

    def is_near_copy(self, column: Vector) -> bool:
        """Say whether a column is the target but for rounding or slight noise."""

    def is_sorted_by(self, column: Vector) -> bool:
        """Say whether a column's order tells the target without fail, which the target's past would not."""

    def holds_other_targets(self, column: Vector) -> bool:
        """Say whether most of a column's values are other rows' targets, which shows a lag in a shuffled table."""

    def is_known_beforehand(self, name: str, column: Vector) -> bool:
        """Say whether a column tells which series a row belongs to, or when it was observed."""

    def beyond(self, suspects: Columns, honest: Columns, groups: Codes | None) -> list[str]:
        """Return the suspects that do not just stand in for an honest column, as a store's area does for its name."""

    def is_no_measurement(self, column: Vector, others: Columns) -> bool:
        """Say whether a strong column lacks the ordinary errors that even a good measurement leaves."""
