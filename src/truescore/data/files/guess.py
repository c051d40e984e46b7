"""A plausible command for a file whose columns are not evident. It is only ever suggested, never run."""

import re

import polars as pl

from truescore.data.arrays import vector
from truescore.data.files.table import Table
from truescore.data.labels import choose_positive, plain
from truescore.data.task import is_fractional

_LOOKED_AT = 40
_OUTPUT_NAME = re.compile(r"(?i)pred|score|prob|^\.")


def is_score(table: Table, name: str, truth: pl.Series) -> bool:
    return truth.drop_nulls().n_unique() <= 2 and _has_fractions(table, name)


def _has_fractions(table: Table, name: str) -> bool:
    return table.holds_numbers(name) and is_fractional(vector(table.numbers(name).drop_nulls(), name))


def guessed_flags(table: Table, solution: Table, truth: str | None, with_model: bool) -> list[str]:
    names = solution.names[:_LOOKED_AT]
    if not names:
        return []
    solution.load(names)
    # The column of fewest values is most likely a class. Failing one, the first of the measurements.
    sizes = {name: solution.raw(name).n_unique() for name in names if not _OUTPUT_NAME.search(name)} or {names[0]: 0}
    classes = [
        name
        for name in sorted(sizes, key=sizes.__getitem__)
        if 2 <= sizes[name] <= 20 and not _has_fractions(solution, name)
    ]
    truth = truth or next(iter(classes or [name for name in sizes if _has_fractions(solution, name)] or sizes))
    values, others = solution.raw(truth).drop_nulls(), [name for name in table.names[:_LOOKED_AT] if name != truth]
    if not with_model or not others:
        return ["--truth", truth]
    table.load(others)
    others.sort(key=lambda name: bool(_OUTPUT_NAME.search(name)))
    if score := next((name for name in reversed(others) if is_score(table, name, values)), None):
        labels = [plain(label) for label in values.unique().sort()]
        evident = len(labels) < 2 or choose_positive(labels, None, [score]) is not None
        return ["--truth", truth, "--score", score, *([] if evident else ["--positive", str(labels[1])])]
    alike = [name for name in others if table.holds_numbers(name) == solution.holds_numbers(truth)]
    return ["--truth", truth, "--pred", (alike or others)[-1]]
