"""What the screening asks of a target. Each kind of task answers in its own way."""

from typing import Protocol, Self

from truescore.data.arrays import Array, Codes, Floats, Rows, Vector
from truescore.selection.screening.columns import Columns


class Target(Protocol):
    @property
    def truth(self) -> Array: ...

    @property
    def table(self) -> Floats:
        """One or more columns of numbers, whose means a feature may predict."""

    @property
    def as_one_number(self) -> Floats: ...

    def take(self, rows: Rows) -> Self: ...

    def sample(self) -> Rows:
        """A few thousand rows in which a leak would show."""

    def likeness(self, first: Rows, second: Rows) -> float:
        """How alike the targets of paired rows are: 0 by chance, and 1 if the same."""

    def close_guess(self, column: Vector) -> Floats:
        """`table` as one column predicts it, as closely as is cheap."""

    def skill(self, predicted: Floats) -> float:
        """From 0.5 for chance to 1."""

    def skill_in_words(self, skill: float) -> tuple[str, float]:
        """The measure that a reader knows, and the skill on its scale."""

    def is_plain_copy(self, column: Vector) -> bool: ...

    def is_exact(self, column: Vector) -> bool:
        """Whether a column is the target in another form, with nothing lost."""

    def is_near_copy(self, column: Vector) -> bool: ...

    def is_sorted_by(self, column: Vector) -> bool:
        """Whether a column never fails to tell the target. Its past does, whenever the target changes."""

    def holds_other_targets(self, column: Vector) -> bool:
        """Whether most values are the target of another row. That shows a lag in a table whose order is lost."""

    def is_known_beforehand(self, name: str, column: Vector) -> bool:
        """Whether a column says which series a row belongs to, or when it was observed."""

    def beyond(self, suspects: Columns, honest: Columns, groups: Codes | None) -> list[str]:
        """The suspects that do not merely stand in for an honest column, as a store's floor area does for its name."""

    def is_no_measurement(self, column: Vector, others: Columns) -> bool:
        """Whether a strong column lacks the ordinary errors that even a good measurement leaves."""
