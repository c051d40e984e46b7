"""`truescore survival`."""

import re
from typing import Annotated

import typer

from truescore.cli import options as o
from truescore.cli.destinations import check_destinations
from truescore.cli.flags import FLAG_TERMS, in_order_given
from truescore.cli.output import OutputOptions, exit_status, mistakes_to_list
from truescore.cli.runs import runs_in_columns
from truescore.errors import InputError, Terms, quote, speaking_in

# This command has no flags for how classes are read, so no message may offer them.
_TERMS = Terms({name: flag for name, flag in FLAG_TERMS.arguments.items() if name != "keep_na"})
_SCORE = "A model's risk score, where higher means an earlier event. Repeat the option to compare models."
_RISK = "A model's probabilities of the event, in one column per horizon: risk_ reads risk_365 and risk_1825."
_RUNS = "A model's risk scores, in one column per training run: a_ reads a_1, a_2 and a_3."
_HORIZON = "A time at which to judge a score, or one of the risks' horizons to keep. Repeat the option for more."
_METRICS = (
    "c_index, or at any horizon c_index_uno@365, roc_auc@365, brier_score@365, brier_skill@365, oe_ratio@365, "
    "calibration_slope@365, ici@365 or net_benefit_20@365. The first given is the main metric."
)


def survival(
    context: typer.Context,
    file: o.File,
    duration: Annotated[
        str, o.option("How long each row was followed, until its event or censoring.", "Columns", "COL")
    ],
    event: Annotated[
        str, o.option("How follow-up ended: 0 for censored, and a code for each kind of event.", "Columns", "COL")
    ],
    score: Annotated[list[str] | None, o.option(_SCORE, "Columns", "[NAME=]COL")] = None,
    risk: Annotated[list[str] | None, o.option(_RISK, "Columns", "[NAME=]PREFIX")] = None,
    runs: Annotated[list[str] | None, o.option(_RUNS, "Columns", "[NAME=]PREFIX")] = None,
    weight: o.Weight = None,
    group: o.Groups = None,
    run: o.Run = None,
    no_run: o.NoRun = False,
    row_id: o.RowId = None,
    by: o.By = None,
    across: o.Across = None,
    cause: o.Cause = "1",
    censored: o.Censored = None,
    horizon: Annotated[list[float] | None, o.option(_HORIZON, "Scoring", "T")] = None,
    metric: Annotated[list[str] | None, o.option(_METRICS, "Scoring", "NAME")] = None,
    confidence: o.FileConfidence = None,
    require: o.Require = None,
    seed: o.FileSeed = None,
    drop_missing: o.DropMissing = False,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    details: o.Details = False,
    json: o.Json = False,
    markdown: o.Markdown = False,
    html: o.Html = None,
    paper_table: o.PaperTable = None,
    charts: o.Charts = None,
    mlflow: o.Mlflow = False,
    mistakes: o.Mistakes = None,
) -> None:
    """Score predictions of the time to an event, with censoring and competing events.

    \b
    Examples:
      truescore survival test.csv --duration days --event relapse --score old --score new
      truescore survival test.csv --duration days --event status --cause 2 --risk risk_ --html report.html
      truescore survival test.csv --duration years --event died --score cox --horizon 5 --require "c_index>=0.65"
    """
    from truescore.api.evaluate import evaluate_inputs, given_settings
    from truescore.api.survival import SurvivalInputs
    from truescore.io.source import ReadOptions
    from truescore.tasks.inputs import TaskOptions
    from truescore.tasks.survival.arguments import ModelArguments

    output = OutputOptions(
        json,
        markdown,
        html,
        details,
        mistakes_to_list(mistakes, by, details),
        mlflow=mlflow,
        across=across,
        table=paper_table,
        charts=charts,
    )
    by = output.slicing(by)
    check_destinations([file], html, paper_table)
    with speaking_in(_TERMS):
        read_options = ReadOptions(sheet, encoding, decimal, drop_missing=drop_missing)
        recipes = runs_in_columns(runs or (), file, read_options, [duration, event, weight, *(group or ()), *by])
        flags = in_order_given(context, {"score": score, "risk": risk, "runs": runs})
        # A recipe takes its place among the models as a score does.
        names = iter(recipes)
        scores, risks = _by_model([("score", f"{next(names)}=") if flag[0] == "runs" else flag for flag in flags])
        predictions = ModelArguments.of(scores | recipes, risks)
        rows = {"sample_weight": weight, "groups": list(dict.fromkeys(group)) if group else None, "by": by or None}
        rows |= {"run": run, "row_id": row_id}
        options = TaskOptions(horizons=horizon or None, cause=cause, censored=censored)
        inputs = SurvivalInputs(file, duration, event, predictions, rows, options, read_options, no_run)
        result, read = evaluate_inputs(inputs, metric, require, None, given_settings(confidence, seed))
    report = output.report(result, line=read.line)
    output.show(report)
    raise typer.Exit(exit_status(report))


def _by_model(flags: list[tuple[str, str]]) -> tuple[dict[str, str | None], dict[str, str | None]]:
    """Return each model's score column and risk prefix, from the flags in the order typed."""
    names = _default_names([(role, flag) for role, flag in flags if "=" not in flag])
    given: dict[str, dict[str, str]] = {}
    for role, flag in flags:
        name, sign, column = flag.partition("=")
        model = name if sign and name else names.get((role, flag), column)
        if role in given.setdefault(model, {}):
            raise InputError(
                f"Model {quote(model)} is given twice. Give each model a different name, as in "
                f"--{role} NAME={column or flag}."
            )
        given[model][role] = column if sign else flag
    scores, risks = ({model: columns.get(role) for model, columns in given.items()} for role in ("score", "risk"))
    return scores, risks


def _default_names(unnamed: list[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Name the models of flags that have no name. A score and risks are one model if nothing else is plausible."""
    scores, risks = ([flag for role, flag in unnamed if role == wanted] for wanted in ("score", "risk"))
    stems = {(role, flag): re.sub(f"(?i){role}s?", "", flag).strip(" _.") for role, flag in unnamed}
    of_scores = sorted(stems["score", flag] for flag in scores)
    is_paired = of_scores == sorted({stems["risk", flag] for flag in risks}) and len(scores) == len(risks)
    if is_paired and all(of_scores):
        return stems
    # In old_score and new_risk_, what precedes the role is a model's name.
    are_named_apart = all(stem and role in flag.casefold() for (role, flag), stem in stems.items())
    if len(scores) == len(risks) == 1 and not are_named_apart:
        return dict.fromkeys(unnamed, scores[0].strip())
    return {(role, flag): (flag.strip(" _.") if role == "risk" else flag.strip()) or role for role, flag in unnamed}
