"""How far predicted grades lie from the true ones, where the classes have an order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from truescore.data.accumulators import Call
from truescore.data.arrays import Floats, Rows
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.engine.table import Cells, Tabulation, cell_totals
from truescore.summaries.summary import HALF_ROW, OPTIMISTIC, PLAIN, Formula, PseudoRowSide, Summary


@dataclass(frozen=True)
class Disagreement:
    """The total penalty of the rows, and the weight of each true and each predicted grade as grades × draws."""

    penalty: Floats
    actual: Floats
    predicted: Floats


def _grades(scored: Scored) -> Rows:
    """Return each class's place in the order."""
    return np.array(scored.data.classification.grades, np.int32)


def _distances(scored: Scored) -> Floats:
    """Return how many grades each row's prediction is off."""
    grades = _grades(scored)
    return np.asarray(np.abs(grades[scored.data.truth] - grades[scored.output["labels"]]), float)


def _penalties(power: int, scored: Scored) -> Cells:
    """Tabulate the rows' distances, raised to the power, in a single cell."""
    return Cells(None, 1, _distances(scored) ** power)


def _by_true_grade(scored: Scored) -> Cells:
    grades = _grades(scored)
    return Cells(grades[scored.data.truth], int(grades.max()) + 1)


def _by_predicted_grade(scored: Scored) -> Cells:
    grades = _grades(scored)
    return Cells(grades[scored.output["labels"]], int(grades.max()) + 1)


@dataclass(frozen=True)
class GradeDistance(Summary[Disagreement]):
    """The summary behind weighted kappa. A row's penalty is its distance in grades, raised to `power`."""

    power: int
    reads = "labels"
    suits_threads = True

    @property
    def subtracts(self) -> bool:
        return True

    def pools_strata(self, formula: Formula) -> bool:
        return False

    def tabulations(self, scored: Scored) -> list[Tabulation]:
        return [Call(_penalties, self.power), _by_true_grade, _by_predicted_grade]

    def plan(self, scored: Scored, draws: Sequence[Draws]) -> Iterator[Callable[[], object]]:
        yield from super().plan(scored, draws)
        yield partial(scored.extent, _distances)

    def _exact(self, scored: Scored) -> Disagreement:
        penalty, actual, predicted = scored.data.each(partial(cell_totals, scored), self.tabulations(scored))
        return Disagreement(penalty[0], actual, predicted)

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> Floats:
        """Return kappa in each draw, with a pseudo-row for each class.

        An optimistic one is right. A pessimistic one is a grade further off than the worst row, where there is room.
        """
        penalty, actual, predicted = draws.once(
            (scored, self), lambda: [draws.totals(scored, cells) for cells in self.tabulations(scored)]
        )
        if pseudo_rows.side == PLAIN:
            return formula.compute(Disagreement(penalty[0], actual, predicted))
        extra = pseudo_rows.by_stratum(scored.data, draws, HALF_ROW, pooled=True)
        grades = given = _grades(scored)
        if pseudo_rows.side != OPTIMISTIC:
            reach = int(scored.once(_distances, lambda: scored.extent(_distances)).high) + 1
            top = len(actual) - 1
            given = np.where(2 * grades < top, grades + reach, grades - reach).clip(0, top)
        actual = actual.copy()
        actual[grades] += extra
        predicted = predicted.copy()
        np.add.at(predicted, given, extra)
        added = np.einsum("c,cd->d", np.abs(grades - given, dtype=float) ** self.power, extra)
        return formula.compute(Disagreement(penalty[0] + added, actual, predicted))
