"""Training runs. Each run is read as a model of its own, and the runs are then folded into their recipe's output."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Number
from typing import Any, NoReturn

import numpy as np

from truescore.data.arrays import check_distinct, frame_columns
from truescore.data.levels import level_of
from truescore.data.matrices import is_matrix
from truescore.data.output import BASELINE, LONE_MODEL, OUTPUTS, Output
from truescore.data.predictions import Predictions
from truescore.errors import Input, InputError, arg, if_flag, listing, plural, quote

_RUN_COLUMN = r"((train(ing)?|random|model|init|rng)[ _-]?)?(seed|run)([ _-]?(id|idx|index|no|number))?"
_RUN_COLUMN += r"|random[ _-]?state"
# Equal outputs on fewer rows than this may be chance.
_ROWS_TO_SHOW_COPIES = 20


class Runs:
    """The predictions of several training runs of one recipe, on the same rows. Give it in place of one model's.

    Each metric is then the mean over the runs, and intervals and verdicts allow for both the runs and the rows.

    Args:
        runs: A list with each run's predictions, in any form that one model's may take, such as an array or, with
            `data`, a column's name. {label: predictions}, or a frame with a column for each run, also names the runs.

    Example:
        >>> import truescore as ts
        >>> ts.evaluate([0, 0, 1, 1], ts.Runs([[0, 0, 1, 1], [0, 1, 1, 1]]))["accuracy"].value
        0.875
    """

    def __init__(self, runs: Iterable[Any] | Mapping[Any, Any]) -> None:
        if isinstance(runs, str | os.PathLike) or not (isinstance(runs, Iterable) or frame_columns(runs)):
            raise InputError("Runs takes a list with an entry for each run, as in Runs([first, second, third]).")
        labelled = runs if isinstance(runs, Mapping) else frame_columns(runs)
        self.is_labelled = labelled is not None
        labelled = dict(enumerate(runs, 1)) if labelled is None else labelled
        check_distinct(labelled, "runs")
        self.by_label = {str(label): run for label, run in labelled.items()}
        if not self.by_label:
            raise InputError("Runs is empty. Give it the predictions of at least one run.")
        if any(run is None or isinstance(run, Number | np.generic | Runs) for run in map(_plain, labelled.values())):
            raise InputError(
                "Each entry of Runs must hold one run's predictions for all rows, as in Runs([first, second, third])."
            )

    def __repr__(self) -> str:
        return f"Runs({plural(len(self.by_label), 'run')})"

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        """Refuse to be read as a column, which is what any argument that takes no runs would try."""
        raise InputError(
            "Runs can only stand for a model's predictions in evaluate, evaluate_items, evaluate_retrieval and "
            "evaluate_survival. Use one of those functions, or give one run at a time."
        )


def _plain(run: Any) -> Any:
    """Return NumPy's text as Python's, since a column's name may come from an array."""
    return str(run) if isinstance(run, np.str_) else run


def names_runs(column: str) -> bool:
    """Return whether a column of this name usually tells training runs apart."""
    return bool(re.fullmatch(_RUN_COLUMN, column.rpartition(".")[2].strip().lower()))


def run_name(recipe: str, label: object) -> str:
    """Return the name under which a run is read as a model, and by which messages know it."""
    run = str(label) if re.match(r"(?i)run|seed", str(label)) else f"run {label}"
    return run if recipe == LONE_MODEL else f"{recipe}, {run}"


@dataclass(frozen=True)
class Recipes:
    """For each recipe with several runs, the names under which its runs are read as models."""

    runs: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.runs)

    def readable(self, baseline: Any) -> Any:
        """Return the baseline, or for a recipe's name that of its first run, which `folded` turns back."""
        if isinstance(baseline, Runs):
            raise baseline_has_runs()
        return self.runs[baseline][0] if isinstance(baseline, str) and baseline in self.runs else baseline

    def folded(self, data: Predictions) -> Predictions:
        """Return the predictions with one model for each recipe, in the place of its first run."""
        if not self:
            return data
        recipe_of = {run: recipe for recipe, runs in self.runs.items() for run in runs}
        models: dict[str, Output] = {}
        notes = list(data.notes)
        for name, output in data.models.items():
            if (recipe := recipe_of.get(name)) is None:
                models[name] = output
            elif recipe not in models:
                runs = {run: data.models[run] for run in self.runs[recipe]}
                _check_alike(runs)
                notes += _copy_notes(runs) if len(data) >= _ROWS_TO_SHOW_COPIES else []
                models[recipe] = replace(output, runs=tuple(runs.values()), is_constant=False)
        data = replace(data, models=models, notes=tuple(notes))
        if (recipe := recipe_of.get(data.baseline_model or "")) is not None:
            data = replace(data, baseline=models[recipe], baseline_model=recipe)
        return data


def threshold_of_runs() -> InputError:
    """Return the refusal to choose a threshold for a model with several runs."""
    return InputError(
        "A threshold belongs to one fitted model, and each training run needs a threshold of its own. Give only the "
        "scores of the run that you will use.",
        argument="y_score",
    )


def runs_given_twice() -> InputError:
    """Return the refusal of a column of runs beside models whose runs have a column each."""
    wide = if_flag("runs", arg("runs"), "Runs")
    return InputError(f"Give the runs either by {wide} or by {arg('run')}, and not both.", argument="run")


def baseline_has_runs() -> InputError:
    """Return the refusal of a baseline that is given by its predictions, where those differ from run to run."""
    return InputError(
        f"A {arg('baseline')} with several runs must be one of the models. Give its runs as a named model, and give "
        f"that name as {arg('baseline')}.",
        argument="baseline",
    )


def runs_as_models(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], Recipes]:
    """Return arguments that hold models' outputs with a model in place of each run, and the recipes of those models.

    An argument holds one model's output or {model: output}. Arguments without any `Runs` come back as they are.
    """
    if not any(map(has_runs, arguments.values())):
        return dict(arguments), Recipes()
    arguments = {argument: _with_runs_outermost(argument, value) for argument, value in arguments.items()}
    mappings = [value for argument, value in arguments.items() if _is_by_model(argument, value)]
    names = list(dict.fromkeys(name for mapping in mappings for name in mapping))
    by_model = {argument: _by_model(argument, value, names) for argument, value in arguments.items()}
    expanded: dict[str, dict[str, Any]] = {argument: {} for argument in arguments}
    recipes = {}
    models = list(dict.fromkeys(model for outputs in by_model.values() for model in outputs))
    for model in models:
        given = {argument: outputs[model] for argument, outputs in by_model.items() if outputs.get(model) is not None}
        labels = _shared_labels(model, given)
        runs = [run_name(model, label) for label in labels] if len(labels) > 1 else [model]
        if len(runs) > 1:
            recipes[model] = runs
        for argument, outputs in expanded.items():
            # None holds a model's place, so that the models keep their order.
            entries = _entries(given.get(argument), labels)
            outputs.update(zip(runs, entries, strict=True))
    check_distinct([*models, *(run for runs in recipes.values() for run in runs)], "models or runs")
    if BASELINE in models:
        raise InputError(f'The name "{BASELINE}" is reserved. Rename that model.')
    return {name: None if arguments[name] is None else outputs for name, outputs in expanded.items()}, Recipes(recipes)


def has_runs(value: Any) -> bool:
    """Return whether an argument is `Runs`, or a mapping that holds `Runs` at any depth."""
    return any(map(has_runs, value.values())) if isinstance(value, Mapping) else isinstance(value, Runs)


def _is_by_model(argument: str, value: Any) -> bool:
    """Return whether an argument is {model: output}, and not one model's {level: values} or {horizon: values}."""
    if not isinstance(value, Mapping) or argument not in ("quantiles", "risk"):
        return isinstance(value, Mapping)
    firsts = (next(iter(entry.by_label.values())) if isinstance(entry, Runs) else entry for entry in value.values())
    holds_tables = any(isinstance(first, Mapping) or is_matrix(first) for first in firsts)
    return holds_tables or any(isinstance(key, str) and level_of(key) is None for key in value)


def _with_runs_outermost(argument: str, value: Any) -> Any:
    """Turn each model's {level or horizon: Runs} into Runs of {level or horizon: values}."""

    def turned(output: Any) -> Any:
        if not isinstance(output, Mapping) or not has_runs(output):
            return output
        labels = [list(part.by_label) if isinstance(part, Runs) else [] for part in output.values()]
        if any(others != labels[0] for others in labels):
            raise InputError(f"Give every column of a model's {arg(argument)} the same runs.", argument=argument)
        return Runs({label: {key: part.by_label[label] for key, part in output.items()} for label in labels[0]})

    return (
        {model: turned(output) for model, output in value.items()} if _is_by_model(argument, value) else turned(value)
    )


def _by_model(argument: str, value: Any, names: Sequence[Any]) -> dict[str, Any]:
    """Return an argument as {model: output}. `names` are the models that any argument names."""
    if value is None:
        return {}
    if _is_by_model(argument, value):
        check_distinct(value, "models")
        return {str(model): output for model, output in value.items()}
    if len(names) > 1:
        raise InputError(f"With several models, give {arg(argument)} too as {{model name: values}}.", argument=argument)
    return {str(names[0]) if names else LONE_MODEL: value}


def _shared_labels(model: str, given: Mapping[str, Any]) -> list[str]:
    """Return the labels of a model's runs, which every argument must have alike, or none for a single fit."""
    recipes = [output for output in given.values() if isinstance(output, Runs)]
    if not recipes:
        return []
    counts = {name: len(output.by_label) if isinstance(output, Runs) else 1 for name, output in given.items()}
    owner = None if model == LONE_MODEL else model
    first, *others = (Input(argument, model=owner) for argument in given)
    for other in others:
        if counts[str(other.argument)] != counts[str(first.argument)]:
            raise other.error(
                f"{first} has {plural(counts[str(first.argument)], 'run')}, but {other} has "
                f"{counts[str(other.argument)]:,}. Give both as Runs, with an entry for each run in the same order."
            )
    labelled = [list(runs.by_label) for runs in recipes if runs.is_labelled]
    return labelled[0] if labelled else list(recipes[0].by_label)


def _entries(output: Any, labels: Sequence[str]) -> list[Any]:
    """Return one argument's entry for each run: by label where it has those very labels, and otherwise in order."""
    if not isinstance(output, Runs):
        return [output] * max(len(labels), 1)
    has_labels = output.is_labelled and output.by_label.keys() == set(labels)
    return [_plain(output.by_label[label]) for label in (labels if has_labels else output.by_label)]


def _check_alike(runs: Mapping[str, Output]) -> None:
    """Refuse runs of one recipe that have different kinds of output, since no metric could be averaged over them."""
    (first, like), *others = runs.items()
    for name, output in others:
        if output.score_type != like.score_type and output.score_type and like.score_type:
            raise InputError(
                f"The scores of {quote(first)} were read as {quote(like.score_type)}, but those of {quote(name)} as "
                f"{quote(output.score_type)}. Give the same kind of score for every run, or set {arg('score_type')}.",
                argument="score_type",
            )
        shapes = [{key: column.shape[1:] for key, column in run.columns.items()} for run in (like, output)]
        if shapes[0] != shapes[1]:
            kinds = [", ".join(key for key in shape if key in OUTPUTS) for shape in shapes]
            how = f"{quote(first)} has {kinds[0]}, but {quote(name)} has {kinds[1]}"
            if kinds[0] == kinds[1]:
                how = f"{quote(first)} and {quote(name)} have different numbers of columns"
            raise InputError(f"{how}. Give the same kind of output for every run of a model.")


def _copy_notes(runs: Mapping[str, Output]) -> Iterator[str]:
    """Yield a note on each set of runs whose outputs are equal in every row."""
    sets: list[list[str]] = []
    by_start: dict[bytes, list[list[str]]] = {}
    for name, output in runs.items():
        # Only runs that start alike are compared in full.
        alike = by_start.setdefault(b"".join(column[:200].tobytes() for column in output.columns.values()), [])
        if equal := next((names for names in alike if not runs[names[0]].differs_from(output)), None):
            equal.append(name)
        else:
            alike.append([name])
            sets.append(alike[-1])
    for names in sets:
        if len(names) > 1:
            yield (
                f"The runs {listing(names, 3)} are identical in every row. If the seed had no effect or a run was "
                "given twice, the intervals understate how much training runs vary."
            )
