"""The command line's terms for messages: flags for argument names, and lines for positions."""

import shlex
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from typer import Context
from typer.core import TyperCommand

from truescore.errors import InputError, Terms, speaking_in

if TYPE_CHECKING:
    from truescore.io.column_reader import TableColumns

_FLAGS = {
    "y_true": "--truth",
    "y": "--target",
    "target": "--target",
    "y_pred": "--pred",
    "y_score": "--score",
    "pos_label": "--positive",
    "sample_weight": "--weight",
    "counts": "--count",
    "groups": "--group",
    "costs": "--cost",
    "labels": "`labels` in Python",
    "proba": "--proba",
    "random_state": "--seed",
    "n_jobs": "--jobs",
    "X": "The table",
    "param_grid": "--grid",
    "quantiles": "--quantile",
    "horizons": "--horizon",
    "race=False": "--no-race",
    "run=False": "--no-run",
    "nested=False": "--no-nested",
    'cv="shuffled"': "--cv shuffled",
    'cv="stratified"': "--cv stratified",
}
_SAME_NAME = """
accept baseline bounds budget by cache calibrate confidence cv decimal drop_missing encoding every fold folds gap human
horizon interval intervals item keep_na level log_target maximize model n_iter on race relevant repeats require row_id
rule scheduler score score_type season series share shared_items sheet task test_size text threshold time truth_file
truth_prefix human_labels size windows cause censored duration event risk run runs
difference expect explore power prevalence recall reference roc_auc sd width
"""
_FLAGS |= {name: f"--{name.replace('_', '-')}" for name in _SAME_NAME.split()}
FLAG_TERMS = Terms(_FLAGS)
_ORDER = "truescore.flags"


class Command(TyperCommand):
    """Records the order of the flags, and refuses a second column where only one is taken."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        ctx.meta[_ORDER] = [parameter.name for parameter in given]
        for parameter in given:
            names_a_column = parameter.metavar in ("COL", "PREFIX", "FILE") or parameter.name == "baseline"
            # The parser would keep the last, and silently drop the others.
            if names_a_column and not parameter.multiple and given.count(parameter) > 1:
                raise InputError(f"{parameter.opts[0]} is given more than once, and this command takes one.")
        return super().parse_args(ctx, args)


def in_order_given(context: Context, flags: Mapping[Any, list[str] | None]) -> list[tuple[Any, str]]:
    """Return each flag's name and value in the order typed. The parser keeps the order only within each flag."""
    values = {name: iter(given or ()) for name, given in flags.items()}
    return [(name, next(values[name])) for name in context.meta[_ORDER] if name in values]


def speaking_of(loaded: "TableColumns") -> AbstractContextManager[None]:
    """Make errors inside the block name lines of the file, and not positions."""
    return speaking_in(Terms(_FLAGS, lambda row: f"on {loaded.place} {loaded.line(row)}"))


def command_for(command: str, path: str, arguments: Mapping[str, str]) -> str:
    """Write the command line that gives these arguments."""
    flags = (word for name, value in arguments.items() for word in (_FLAGS[name], value))
    return shlex.join(["truescore", command, path, *flags])
