"""Training runs in a table of predictions: columns that share a prefix, and a column of seeds that nobody named."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from truescore.data.arrays import Rows, check_distinct, count_pairs, distinct
from truescore.data.labels import MAX_CLASSES
from truescore.data.output import BASELINE, LONE_MODEL
from truescore.data.predictions import rows_by_code
from truescore.data.row_order import fixes_order, row_codes
from truescore.data.runs import Recipes, names_runs, run_name
from truescore.errors import Input, InputError, arg, listing, quote
from truescore.io import guess
from truescore.io.column_spec import ColumnSpec, OutputRole, OutputSpec, names_in
from truescore.io.layouts import recognise
from truescore.io.outputs import classes_in
from truescore.io.table import FileTable

_ROW_IDS = r"(?i)((row|example|sample|item|instance|test|image)[ _]?)?(id|idx|index)|row|example|item"
# The truth of fewer rows than this may repeat by chance.
_ROWS_TO_SHOW_REPEATS = 10


def split_flag(flag: str) -> tuple[str, str]:
    """Parse [NAME=]PREFIX. A recipe without a name goes by its prefix."""
    name, sign, prefix = flag.partition("=")
    prefix = prefix if sign else flag
    return (name if sign and name else prefix.strip(" _.-") or LONE_MODEL), prefix


def runs_after(prefix: str, names: Sequence[str], what: str = "column") -> dict[str, str]:
    """Return the names that start with the prefix, by what follows it, which labels their runs."""
    runs = {name[len(prefix) :]: name for name in names if name.startswith(prefix) and name != prefix}
    if not runs:
        raise InputError(
            f"No {what} starts with {quote(prefix)}, so {arg('runs')} finds no runs. The {what}s are "
            f"{listing(names, 40)}.",
            argument="runs",
        )
    # An average of the runs, or another model's column, would otherwise be taken for one more run.
    forms = {re.sub(r"\d+", "0", label) for label in runs}
    if len(forms) > 1 and any("0" in form for form in forms):
        raise InputError(
            f"The {what}s that start with {quote(prefix)} are not numbered alike, so some may be no runs: "
            f"{listing(runs.values())}. Give {arg('runs')} a longer prefix, or rename the other {what}s.",
            argument="runs",
        )
    return {label.strip(" _.-") or label: name for label, name in runs.items()}


def with_runs_as_models(table: FileTable, solution: FileTable, spec: ColumnSpec) -> tuple[ColumnSpec, Recipes]:
    """Return the spec with a model for each run of every prefix of runs, and the recipes of those models."""
    if not spec.has_run_prefixes:
        return spec, Recipes()
    outputs: list[OutputSpec] = []
    recipes: dict[str, list[str]] = {}
    names = [output.model or str(output.column) for output in spec.outputs if output.role != "runs"]
    names = list(dict.fromkeys(names))
    for output in spec.outputs:
        if output.role != "runs":
            outputs.append(output)
            continue
        recipe, prefix = split_flag(output.flag)
        names.append(recipe)
        role, runs = _role_and_runs(table, solution, spec, prefix)
        models = [run_name(recipe, label) for label in runs] if len(runs) > 1 else [recipe]
        outputs += [OutputSpec(role, model, column) for model, column in zip(models, runs.values(), strict=True)]
        recipes |= {recipe: models} if len(runs) > 1 else {}
    check_distinct(names, "models")
    if BASELINE in recipes:
        raise InputError(f'The name "{BASELINE}" is reserved. Rename that model.')
    return replace(spec, outputs=outputs, baseline=Recipes(recipes).readable(spec.baseline)), Recipes(recipes)


def _role_and_runs(
    table: FileTable, solution: FileTable, spec: ColumnSpec, prefix: str
) -> tuple[OutputRole, dict[str, str]]:
    """Return what the columns after a prefix hold, and each run's column, or the prefix of its columns."""
    described = [spec.truth, spec.on, spec.roles, [name for name, _ in spec.by]]
    taken = set(map(table.get, names_in(described)))
    free = [name for name in table.names if name not in taken]
    if (start := spec.truth_prefix) is not None:
        labels = [name[len(start) :] for name in solution.names if name.lower().startswith(start.lower())]
        runs = runs_after(prefix, _stems(free, labels) or free)
        columns = [name for name in free if name.startswith(tuple(runs.values()))]
        are_labels = _are_zeros_and_ones(solution, [start + label for label in labels])
        return ("proba" if are_labels and not _are_zeros_and_ones(table, columns) else "pred"), runs
    name = spec.truth or recognise(solution, None).truth
    if name is None:
        raise InputError(f"With {arg('runs')}, name the truth column with {arg('y_true')}.", argument="y_true")
    truth = solution.labels(solution.find(str(name)))
    free = [column for column in free if column != table.get(str(name))]
    if 1 < truth.n_unique() <= MAX_CLASSES:
        stems = _stems([column for column in free if column.startswith(prefix)], list(map(str, classes_in([truth]))))
        # In run_0 and run_1, or run_10 and run_11, the last digit numbers runs and not classes.
        if len(stems) > 1 and all(stem != prefix and not stem[-1].isdigit() for stem in stems):
            return "proba", runs_after(prefix, stems)
        if stems == [prefix] and not truth.dtype.is_numeric():
            raise InputError(
                f"The columns that start with {quote(prefix)} are named after the classes, so they seem to be one "
                f"run's probabilities. Give that prefix as {arg('proba')}.",
                argument="runs",
            )
    runs = runs_after(prefix, free)
    table.load(runs.values())
    return ("score" if any(guess.is_score(table, column, truth) for column in runs.values()) else "pred"), runs


def _stems(names: Sequence[str], endings: Sequence[str]) -> list[str]:
    """Return each start of a name that makes a name with every one of the endings."""
    longest = max(endings, key=len, default="")
    starts = (name.removesuffix(longest) for name in names if longest and name.endswith(longest))
    return [start for start in starts if start and all(start + ending in names for ending in endings)]


def _are_zeros_and_ones(table: FileTable, names: Sequence[str]) -> bool:
    return all(table.numbers_or_truth_values(table.find(name)).cast(float).is_in([0.0, 1.0]).all() for name in names)


def unnamed_run_columns(table: FileTable, spec: ColumnSpec) -> list[str]:
    """Return the columns that are named like seeds or runs and have no role, other than to slice by."""
    if spec.roles.get("run"):
        return []
    return [name for name in _without_a_role(table, spec) if names_runs(name)]


def pooled_model_notes(
    table: FileTable, spec: ColumnSpec, arguments: Mapping[str, Any], kept: Rows | None
) -> list[str]:
    """Return a note if the test rows repeat under a column of models, or with training runs refuse such a table."""
    names = [name for name in _without_a_role(table, spec) if name.lower() in ("model", "recipe")]
    for name in repeating_columns(table, names, arguments, kept):
        seen = f"The same test rows occur under several values of column {quote(name)}"
        remedy = "To compare the models, give the table a column of predictions for each model."
        if spec.roles.get("run"):
            raise InputError(f"{seen}, so the runs would mix several models. {remedy}", argument="run", column=name)
        return [f"{seen}, and were pooled as one model. {remedy}"]
    return []


def _without_a_role(table: FileTable, spec: ColumnSpec) -> list[str]:
    taken = set(map(table.get, [*spec.header_names, *names_in(spec.roles)]))
    return [name for name in table.names if name not in taken]


def repeating_columns(
    table: FileTable, names: Collection[str], arguments: Mapping[str, Any], kept: Rows | None
) -> Iterator[str]:
    """Yield those of the named columns under whose values the test rows repeat. `kept` are the arguments' rows."""

    def codes_of(name: str, as_text: bool) -> Rows:
        column = table.raw(name)
        codes = row_codes(column.cast(str) if as_text or not column.dtype.is_integer() else column, Input(column=name))
        return codes if kept is None else codes[kept]

    for name in names:
        # The order of the runs' codes settles which two of equal length are compared.
        if table.raw(name).dtype.is_nested() or not np.ptp(runs := codes_of(name, as_text=True)):
            continue
        if arguments.get("row_id") is not None:
            row_ids = row_codes(arguments["row_id"], Input("row_id"))
            if count_pairs(row_ids, runs) > len(distinct(row_ids)):
                yield name
            continue
        argument = "duration" if "duration" in arguments else "y_true"
        truth = row_codes(arguments[argument], Input(argument))
        id_names = [column for column in table.names if re.fullmatch(_ROW_IDS, column)]
        ids = [codes_of(column, as_text=False) for column in id_names if not table.raw(column).dtype.is_nested()]
        if any(_ids_repeat(column, runs, truth) for column in ids) or _truth_repeats(name, runs, truth):
            yield name


def are_folds_redrawn(arguments: Mapping[str, Any]) -> bool:
    """Return whether some row was predicted in several folds, as in a repeated cross-validation."""
    if arguments.get("row_id") is None or arguments.get("fold") is None:
        return False
    ids, folds = (row_codes(arguments[role], Input(role)) for role in ("row_id", "fold"))
    return count_pairs(ids, folds) > len(distinct(ids))


def _ids_repeat(ids: Rows, runs: Rows, truth: Rows) -> bool:
    """Return whether most ids come back in another run, once in each, and with the same truth."""
    count = len(distinct(ids))
    return 1.5 * count <= len(ids) == count_pairs(ids, runs) and count_pairs(ids, truth) == count


def _truth_repeats(name: str, runs: Rows, truth: Rows) -> bool:
    """Return whether the truth shows that some value of the column has the same test rows as another."""
    parts = sorted(rows_by_code(runs.astype(np.int32)).values(), key=len, reverse=True)
    # A run that stopped early is shorter, so the two longest decide.
    first, second = truth[parts[0]], truth[parts[1]]
    if len(second) < _ROWS_TO_SHOW_REPEATS or not np.ptp(second):
        return False
    if np.array_equal(first[: len(second)], second):
        all_agree = all(np.array_equal(first[: len(rows)], truth[rows]) for rows in parts)
        # A feature that cycles through a table which is sorted by class splits it into equal parts too.
        return all_agree and (fixes_order(second) or bool(np.ptp(parts[0]) < len(first)))
    # Shuffled rows keep their counts of each class, but so do the batches of a balanced experiment.
    is_telling = "run" not in name.lower() or 2 * len(distinct(first)) > len(first)
    return is_telling and all(np.array_equal(np.sort(first), np.sort(truth[rows])) for rows in parts)


def unnamed_runs(column: str, repeated: str, samples: str) -> InputError:
    """Return the refusal of a column that tells `repeated` rows apart. `samples` says what else its values may be."""
    return InputError(
        f"{repeated} under several values of column {quote(column)}. If those values are training runs, set "
        f"{run_option(column)}, so that the intervals and verdicts allow for how much runs vary. If {samples}, set "
        f"{arg('run=False')} to pool the rows.",
        argument="run",
        column=column,
    )


def repeated_test_rows(column: str) -> InputError:
    """Return the refusal of a table of predictions whose rows repeat under a column of seeds."""
    return unnamed_runs(column, "The same test rows occur", "the rows are mere samples")


def run_option(column: str) -> str:
    """Write the argument or the flag that names this column as the runs."""
    flag = arg("run")
    return f"{flag} {quote(column)}" if flag.startswith("--") else f"`run={quote(column)}`"
