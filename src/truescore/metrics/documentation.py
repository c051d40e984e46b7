"""What `help` and type checkers show of the metrics' functions, written once for all of them."""

from collections.abc import Callable, Iterable
from inspect import cleandoc, signature
from typing import Literal, Protocol, TypeVar, cast, overload

from truescore.api.types import Column, ScoreType
from truescore.data.arrays import Floats
from truescore.data.labels import Label

Function = TypeVar("Function", bound=Callable[..., object])

# The arguments of the examples.
TWO_CLASSES = "[0, 0, 0, 1, 1], [0, 1, 1, 1, 0]"
THREE_CLASSES = '["a", "a", "b", "c"], ["a", "b", "b", "b"]'
SCORES = "[0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]"
SCORE_COLUMNS = "[0, 1, 2], [[0.5, 0.3, 0.2], [0.6, 0.1, 0.3], [0.1, 0.2, 0.7]]"
GRADES = "[1, 2, 3, 4, 4], [1, 3, 3, 4, 2]"
RISKS = "[0, 1, 0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.2, 0.4, 0.4, 0.4, 0.4, 0.2]"
NUMBERS = "[1.0, 2.0, 4.0], [1.5, 2.0, 3.0]"

_ARGUMENTS = {
    "y_true": "The true labels, or a matrix of 0 and 1 with a column for each label.",
    "y_pred": "The predicted labels, in the same form.",
    "y_score": "The positive class's scores or probabilities, or a column for each class.",
    "beta": "How many times as much recall counts as precision.",
    "threshold": "The probability from which a row is treated, such as 0.1.",
    "k": "How many of the highest-scored classes count as a hit.",
    "average": '"binary" for the positive class, "macro", "weighted" or "micro" over the classes, "samples" over\n'
    "        the rows of a label matrix, or None for each class.",
    "pos_label": "The positive class, where it is not evident.",
    "labels": "The classes to average over. By default, all that occur.",
    "score_type": "Inferred from the range if left out.",
    "sample_weight": "Each row's importance.",
    "log_target": "A logarithm to undo on the truth and the predictions before scoring.",
}
# In a function that has one of these arguments, some others mean something else.
_ARGUMENTS_BESIDE = {
    "y_score": {"labels": "The columns' classes in order, where their names do not say."},
    "log_target": {"y_true": "The true numbers.", "y_pred": "The predicted numbers."},
}


def documented(example: str, result: float, **special: str) -> Callable[[Function], Function]:
    """Return a decorator that ends a docstring with each argument's meaning, and a call on `example` with `result`.

    `special` gives the arguments that mean something else in this function.
    """

    def complete(function: Function) -> Function:
        arguments = signature(function).parameters
        meanings = dict(_ARGUMENTS)
        for argument in arguments:
            meanings |= _ARGUMENTS_BESIDE.get(argument, {})
        meanings |= special
        described = "".join(f"    {argument}: {meanings[argument]}\n" for argument in arguments)
        function.__doc__ = (
            f"{cleandoc(function.__doc__ or '')}\n\n"
            f"Args:\n{described}\n"
            f"Example:\n    >>> round({function.__name__}({example}), 3)\n    {result}\n"
        )
        return function

    return complete


class RankingFunction(Protocol):
    """The type of a metric of scores that returns a float, unless `average` is None."""

    @overload
    def __call__(
        self,
        y_true: Column,
        y_score: Column,
        *,
        average: Literal["binary", "macro", "micro", "weighted", "samples"] = "binary",
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        score_type: ScoreType | None = None,
        sample_weight: Column | None = None,
    ) -> float: ...

    @overload
    def __call__(
        self,
        y_true: Column,
        y_score: Column,
        *,
        average: None,
        pos_label: Label | None = None,
        labels: Iterable[Label] | None = None,
        score_type: ScoreType | None = None,
        sample_weight: Column | None = None,
    ) -> float | Floats: ...


def with_overloads(function: Callable[..., float | Floats]) -> RankingFunction:
    """Return the function unchanged, typed so that its result depends on `average`."""
    return cast(RankingFunction, function)
