"""`truescore plan`."""

from json import dumps
from os.path import isfile
from pathlib import Path
from typing import Annotated, Any

import typer

import truescore as ts
from truescore.cli import options as o
from truescore.errors import InputError, arg

_GOAL, _NO_DATA, _PILOT = "The goal", "Without data", "From a pilot"


def plan(
    subject: Annotated[
        str | None,
        typer.Argument(
            help="A metric's name, or a pilot's result that was saved with --json.", metavar="METRIC|RESULT"
        ),
    ] = None,
    metric: Annotated[
        str | None, o.option("The metric. For a pilot, the default is its main one.", _GOAL, "NAME")
    ] = None,
    width: Annotated[
        float | None, o.option("The full width of the interval: 0.1 is about 0.05 to each side.", _GOAL, "SIZE")
    ] = None,
    expect: Annotated[
        float | None, o.option("The value that you expect the metric to have.", _NO_DATA, "VALUE")
    ] = None,
    prevalence: Annotated[float | None, o.option("The share of rows that are positive.", _NO_DATA, "SHARE")] = None,
    roc_auc: Annotated[
        float | None, o.option("For a calibration metric, the ROC AUC to expect. Default: 0.75.", _NO_DATA, "VALUE")
    ] = None,
    recall: Annotated[
        float | None, o.option("For precision, npv and f1, the recall to expect.", _NO_DATA, "VALUE")
    ] = None,
    sd: Annotated[
        float | None, o.option("For a mean of graded scores, their standard deviation.", _NO_DATA, "SIZE")
    ] = None,
    confidence: Annotated[float | None, o.option("The confidence level. Default: 0.95.", _NO_DATA, "LEVEL")] = None,
    difference: Annotated[float | None, o.option("The true gap that the test should show.", _PILOT, "SIZE")] = None,
    power: Annotated[
        float | None, o.option("How often the test should show a real gap. Default: 0.8.", _PILOT, "SHARE")
    ] = None,
    model: Annotated[str | None, o.option("The model to plan for. Default: the best.", _PILOT, "NAME")] = None,
    reference: Annotated[
        str | None, o.option("The model to compare with, or baseline. Default: the next best.", _PILOT, "NAME")
    ] = None,
    json: o.Json = False,
) -> None:
    """Say how large a test must be: for an interval of some width, or to show a gap between two models.

    \b
    Examples:
      truescore plan roc_auc --expect 0.8 --width 0.05 --prevalence 0.1
      truescore evaluate pilot.csv --json > pilot.json
      truescore plan pilot.json --difference 0.01
    """
    expected = _given(
        expect=expect, prevalence=prevalence, roc_auc=roc_auc, recall=recall, sd=sd, confidence=confidence
    )
    compared = _given(difference=difference, power=power, model=model, reference=reference)
    if subject is not None and (metric is not None or _is_a_file(subject)):
        if expected:
            raise InputError(
                f"{arg(next(iter(expected)))} is for plans without data, and the pilot settles it. Leave it out."
            )
        planned = _pilot(subject).plan(metric, width=width, **compared)
    elif compared:
        raise InputError(
            f"{arg(next(iter(compared)))} needs a pilot, which shows how much the models disagree. Save a result with "
            "--json, and give that file in place of the metric."
        )
    elif name := subject or metric:
        planned = ts.plan(name, width=width, **expected)
    else:
        raise InputError(
            "Name a metric, as in: truescore plan accuracy --expect 0.9 --width 0.04. Or give a saved result."
        )
    print(dumps(planned.to_dict(), indent=2) if json else repr(planned))


def _given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _is_a_file(subject: str) -> bool:
    """Say whether the argument is meant as a file. A metric's name has no suffix of letters, and is not a file."""
    return Path(subject).suffix[1:].isalpha() or isfile(subject) or "/" in subject


def _pilot(path: str) -> "ts.Evaluation":
    """Open a saved result, and refuse one that cannot serve as a pilot."""
    from truescore.api.pilot_plans import check_is_a_pilot

    result = ts.load(path)
    check_is_a_pilot(result._source.document)
    assert isinstance(result, ts.Evaluation)
    return result
