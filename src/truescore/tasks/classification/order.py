"""The order of classes that are grades, which weighted kappa needs."""

from collections.abc import Iterable, Sequence
from typing import Any

from truescore.data.labels import Label, as_class, ordered
from truescore.data.task import TaskStatistics
from truescore.tasks.classification.multiclass import Multiclass


class ColumnClasses(list[Label]):
    """Classes that truescore itself passes as `labels`. They name columns, and only `order` can rank them."""

    def __init__(self, classes: Iterable[Label], order: Sequence[Label]) -> None:
        super().__init__(classes)
        self.order = order


def grades_of(classes: list[Label], categories: Sequence[Any], labels: Any, has_scores: bool) -> tuple[int, ...]:
    """Return each class's place in their order, or nothing if the order is unknown.

    `categories` are those of a truth that is an ordered categorical. Beside scores, `labels` may only name their
    columns, so there it does not reorder numbers.
    """
    are_numbers = not any(isinstance(label, str) for label in classes)
    if isinstance(labels, ColumnClasses):
        categories = labels.order
        labels = None
    order = [as_class(classes, category) for category in categories]
    if labels is not None and not has_scores:
        order = classes
    elif not set(classes) <= set(order):
        if are_numbers or len(classes) == 2:
            order = ordered(classes)
        elif labels is None or categories:
            return ()
        else:
            order = classes
    places = {label: place for place, label in enumerate(order)}
    return tuple(places[label] for label in classes)


def class_order(task: TaskStatistics) -> tuple[Label, ...]:
    """Return a multiclass task's classes from lowest to highest, with a stand-in for each step that has no class."""
    if not isinstance(task, Multiclass) or not task.grades:
        return ()
    by_grade = dict(zip(task.grades, task.classes, strict=True))
    return tuple(by_grade.get(grade, f"unused grade {grade}") for grade in range(max(task.grades) + 1))
