"""Which column plays which role. The command's flags and the arguments of `evaluate` both fill a `ColumnSpec`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from truescore.data.arrays import frame_columns, positional_names
from truescore.data.levels import by_level, check_not_quantiles, is_by_model
from truescore.data.matrices import is_matrix, matrix
from truescore.data.output import LONE_MODEL
from truescore.data.slicing import named_columns
from truescore.errors import Input

# A column's name, or the names of a matrix's columns.
Reference: TypeAlias = str | tuple[str, ...]
# A model's labels or numbers, its scores, the prefix of its class columns, one of its quantiles, or the prefix of its
# runs' columns.
OutputRole: TypeAlias = Literal["pred", "score", "proba", "quantile", "runs"]
_NOT_ROLES = ("y_true", "y_pred", "y_score", "quantiles", "baseline", "by")


@dataclass(frozen=True)
class OutputSpec:
    """One output of one model. The model's name is empty if the user gave none."""

    role: OutputRole
    model: str
    column: Reference
    level: Any = None
    # The flag as it was typed, since the name of a column may hold an equals sign too.
    flag: str = ""

    @staticmethod
    def from_flag(role: OutputRole, flag: str) -> "OutputSpec":
        """Parse [NAME=]COLUMN or, for a quantile, [NAME:]LEVEL=COLUMN."""
        key, sign, column = flag.partition("=")
        if role != "quantile":
            return OutputSpec(role, key, column, flag=flag) if sign else OutputSpec(role, "", flag, flag=flag)
        model, _, level = key.rpartition(":")
        return OutputSpec(role, model, column if sign else level, level, flag)


@dataclass(frozen=True)
class ColumnSpec:
    """The columns that the user named. Whatever is left out, the table's layout may settle."""

    truth: Reference | None = None
    # In the order given, since the first model is the reference.
    outputs: list[OutputSpec] = field(default_factory=list)
    # The columns that weigh and relate the rows, by the argument of `evaluate` that they fill.
    roles: Mapping[str, Reference | None] = field(default_factory=dict)
    # The columns to slice by, each with its title, or with None to go by its own name.
    by: Sequence[tuple[str, str | None]] = ()
    # A model's name, columns, or columns by quantile or by statistic.
    baseline: Reference | Mapping[Any, str] | None = None
    truth_prefix: str | None = None
    # The file that holds the truth, and the ids that join it to the predictions.
    truth_file: str | None = None
    on: tuple[str, ...] = ()
    # The coverage in percent of bounds whose names do not state it.
    level: float | None = None
    # Values that were given in place of a name, under the names by which the other fields refer to them.
    values: Mapping[str, Any] = field(default_factory=dict)
    # Writes a call with these arguments, as the user would.
    example: Callable[[Mapping[str, str]], str] = lambda arguments: ", ".join(
        f"{name}={value!r}" for name, value in arguments.items()
    )

    @property
    def models(self) -> list[OutputSpec]:
        """The outputs other than quantiles."""
        return [output for output in self.outputs if output.role != "quantile"]

    @property
    def quantiles(self) -> list[OutputSpec]:
        return [output for output in self.outputs if output.role == "quantile"]

    @property
    def has_run_prefixes(self) -> bool:
        return any(output.role == "runs" for output in self.outputs)

    @property
    def header_names(self) -> list[str]:
        """The names that tell a file's header from a title above it."""
        outputs = (output.column for output in self.outputs)
        return list(names_in([self.truth, self.truth_prefix, self.on, self.baseline, *outputs]))

    @property
    def column_names(self) -> list[str]:
        """Every name that may be a column's, without those that stand for given values."""
        names = [*self.header_names, *names_in(self.roles), *(name for name, _ in self.by)]
        return [name for name in names if name not in self.values]

    @staticmethod
    def from_arguments(arguments: Mapping[str, Any]) -> "ColumnSpec":
        """Build the spec from the arguments of `evaluate`, each of which holds names or values."""
        references = _References()
        given = with_lists_as_mappings(arguments)
        truth = references.optional(given.get("y_true"), "y_true")
        outputs = list(references.outputs(given, has_matrix=isinstance(truth, tuple)))
        baseline: Any = given.get("baseline")
        if isinstance(baseline, Mapping):
            baseline = {key: references.of(column, "baseline") for key, column in baseline.items()}
        else:
            baseline = references.optional(baseline, "baseline")
        roles = {role: references.optional(value, role) for role, value in given.items() if role not in _NOT_ROLES}
        by = [
            (str(references.of(column, "by")), str(title)) for title, column in named_columns(given.get("by")).items()
        ]
        return ColumnSpec(truth, outputs, roles, by, baseline, values=references.values)


def are_names(value: object) -> bool:
    """Say whether the value is a list of column names."""
    return isinstance(value, list | tuple) and len(value) > 0 and all(isinstance(name, str) for name in value)


def holds_names(argument: str, words: Sequence[str]) -> bool:
    """Say whether a list of text in this argument names columns. Otherwise it holds a value for each row."""
    return argument in _NOT_ROLES or (argument == "groups" and len(set(words)) == len(words))


def names_in(value: Any) -> Iterator[str]:
    """Yield every column name in nested lists and mappings of them."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from names_in(item)


def with_lists_as_mappings(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Turn each list of names that stands for separate columns, and not for one matrix, into {name: name}."""
    given = dict(arguments)
    if isinstance(given.get("by"), str):
        given["by"] = [given["by"]]
    if are_names(given.get("y_true")) and len(given["y_true"]) == 1:
        (given["y_true"],) = given["y_true"]
    for role in ("by", "score", "item", *(() if are_names(given.get("y_true")) else ["y_pred"])):
        if are_names(given.get(role)):
            given[role] = {name: name for name in given[role]}
    return given


@dataclass
class _References:
    """Turns arguments into references, and keeps the values of those that are no names."""

    values: dict[str, Any] = field(default_factory=dict)

    def optional(self, value: Any, argument: str) -> Reference | None:
        return None if value is None else self.of(value, argument)

    def of(self, value: Any, argument: str) -> Reference:
        """Return the name or names that the argument holds, or new ones that stand for its values."""
        if isinstance(value, str):
            return value
        if are_names(value) and holds_names(argument, value):
            return tuple(value) if len(value) > 1 else value[0]
        if isinstance(value, Mapping) and argument == "groups":
            return tuple(names_in([self.of(column, argument) for column in value.values()]))
        if not is_matrix(value):
            return self._kept(getattr(value, "name", None) or argument, value)
        columns = frame_columns(value)
        if columns is None or list(columns) == list(range(len(columns))):
            table = np.asarray(value) if columns else matrix(value, Input(argument)).values
            columns = dict(zip(positional_names(len(table.T)), table.T, strict=True))
        return tuple(self._kept(name, column) for name, column in columns.items())

    def _kept(self, name: object, column: Any) -> str:
        # No column of a file has a null character in its name.
        reference = f"{name}\0{len(self.values)}"
        self.values[reference] = column
        return reference

    def outputs(self, given: Mapping[str, Any], has_matrix: bool) -> Iterator[OutputSpec]:
        """Yield each model's outputs, with the models in the order in which they are first named."""
        y_pred, y_score, quantiles = (given.get(argument) for argument in ("y_pred", "y_score", "quantiles"))
        if not has_matrix and len(columns := frame_columns(y_pred) or {}) > 1:
            check_not_quantiles(columns)
            y_pred = columns
        mappings = [value for value in (y_pred, y_score) if isinstance(value, Mapping)]
        mappings += [quantiles] if isinstance(quantiles, Mapping) and is_by_model(quantiles) else []
        models = list(dict.fromkeys(model for mapping in mappings for model in mapping)) or [LONE_MODEL]

        def of_model(argument: str, value: Any, model: Any) -> Any:
            if value is None or any(value is mapping for mapping in mappings):
                return value and value.get(model)
            if len(models) > 1:
                name = Input(argument)
                raise name.error(
                    f"There are several models, so {name} must name them too. Give {name} as {{model name: values}}."
                )
            return value

        for model in models:
            template = OutputSpec("pred", str(model), "")
            if (predicted := of_model("y_pred", y_pred, model)) is not None:
                yield replace(template, column=self.of(predicted, "y_pred"))
            if (scores := of_model("y_score", y_score, model)) is not None:
                yield replace(template, role="score", column=self.of(scores, "y_score"))
            if (levels := of_model("quantiles", quantiles, model)) is not None:
                levels = {name: name for name in levels} if are_names(levels) else levels
                for level, column in by_level(levels, Input("quantiles")).items():
                    yield replace(template, role="quantile", column=self.of(column, "quantiles"), level=level)
