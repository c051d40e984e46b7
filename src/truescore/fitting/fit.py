"""A job fits several candidates on one training set, and shares what they have in common."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from time import perf_counter
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from truescore.data.arrays import Array, Rows
from truescore.fitting.booster_callbacks import FitFinished, can_be_watched, fitted_from_predictions, watch
from truescore.fitting.caught_warnings import caught_warnings
from truescore.fitting.native_threads import threads_for
from truescore.fitting.outcome import Failure, Outcome, UnusableColumnWarning, warning_lines
from truescore.fitting.plan import Job, Planned, families, size_path
from truescore.fitting.problem import Problem, Replay, is_pairwise, private_copy, reusable, take_rows
from truescore.fitting.readers import Arrays, Fitted, reference_rows
from truescore.fitting.seeds_and_threads import limit_threads
from truescore.fitting.stages import first_stages, holds_stage, is_staged
from truescore.fitting.stopping import Readings

# A booster that cannot be read as it grows is fitted afresh at this many times the size, which wastes at most a third.
_GROWTH = 4
_FIRST_FIT_TREES = 100


@dataclass
class _Step:
    """A fitted step of a pipeline with its outputs. The bottom of the stack stands for the raw features."""

    key: object
    fitted: Any
    train: Any
    transform: Callable[[Rows], Any]
    seconds: float = 0.0
    outputs: dict[int, Any] = field(default_factory=dict)

    def output(self, rows: Rows) -> Any:
        """Return a private copy of this step's output for these rows, which is computed only once."""
        if id(rows) not in self.outputs:
            self.outputs[id(rows)] = reusable(self.transform(rows))
        return private_copy(self.outputs[id(rows)])


@dataclass(frozen=True)
class _Model:
    """A fitted final step, with the time that it and the steps before it took."""

    final: Any
    # Where the steps were fitted one by one, this is the pipeline that they came from.
    pipeline: Any
    seconds: float
    # The number of trees is None where no smaller model can be cut from this one.
    size: int | None

    def cut_to(self, size: int | None, only_to_predict: bool) -> "_Model | None":
        """Return this ensemble cut to its first `size` trees, or None if that would not equal a fresh fit."""
        if size is None or self.size is None or not holds_stage(self.final, self.size, size):
            return None
        if size == self.size:
            return self
        final = first_stages(self.final, size, only_to_predict)
        if final is None:
            return None
        return replace(self, final=final, seconds=self.seconds * size / self.size, size=size)


@dataclass(frozen=True)
class _Prepared:
    """An unfitted final step and the arguments of its fit. The steps before it are already fitted."""

    final: Any
    pipeline: Any
    arguments: dict[str, Any]

    @property
    def is_staged(self) -> bool:
        """Whether a large fit of the final step holds each smaller one as its first trees."""
        return is_staged(self.final, self.arguments)


class JobRun:
    """Fits and reads one job's candidates, and reuses the pipeline steps and the trees that they share.

    Memory holds one chain of fitted steps at a time, so candidates come ordered by what they share.
    """

    def __init__(self, problem: Problem, job: Job, threads: int | None) -> None:
        self.problem = problem
        self.job = job
        self.threads = threads
        self.train = job.task.split.train
        self.stack: list[_Step] = []

    @cached_property
    def _reference_rows(self) -> Rows:
        """A sample of the training rows. It is kept, since the steps' outputs are stored by the array's identity."""
        return reference_rows(self.train)

    def outcomes(self) -> Iterator[tuple[int, Outcome]]:
        """Fit and read each of the job's candidates in turn, and yield its index and its outcome."""
        for family in families(self.job.fits):
            largest = None
            for fit in family:
                with threads_for(fit.candidate.base, self.problem.X, len(self.train)):
                    outcome, fitted = self._attempt(fit, largest)
                largest = fitted or largest
                yield fit.index, outcome

    def _attempt(self, fit: Planned, largest: _Model | None) -> tuple[Outcome, _Model | None]:
        """Fit one candidate, or cut it from `largest`, and read it. A failed fit is recorded in the outcome.

        Return the outcome, and the model if a new one was fitted that smaller ones may be cut from.
        """
        outcome = Outcome()
        contained = self.job.task.reader.contained
        model = None
        cut = None
        with caught_warnings() if contained else nullcontext() as caught:
            if contained:
                # Test rows may well hold only new categories, and the score already pays for that.
                warnings.simplefilter("ignore", UnusableColumnWarning)
            start = perf_counter()
            try:
                if fit.candidate.sizes:
                    outcome.parts = self._read_sizes(fit)
                    outcome.fit_time = perf_counter() - start
                else:
                    cut = largest and largest.cut_to(fit.size, only_to_predict=contained)
                    model = cut or self._fit(fit, self._prepare(fit), fit.size)
                    outcome = self._read(model)
            except (Exception, SystemExit) as error:
                if model is not None and not contained:
                    raise
                outcome = Outcome(fit_time=perf_counter() - start, failure=Failure.of(error))
        outcome.warnings = warning_lines(caught)
        return outcome, None if cut else model

    def _prepare(self, fit: Planned, size: int | None = None) -> _Prepared:
        """Build the candidate, fit those of its first steps that are not yet on the stack, and return the last step.

        With `size`, that number of trees takes the place of the candidate's own.
        """
        candidate = fit.candidate
        estimator = candidate.build()
        if size is not None:
            estimator.set_params(**{str(size_path(candidate.base, candidate.params)): size})
        if self.threads:
            limit_threads(estimator, self.threads)
        arguments = self.problem.fit_arguments(estimator, self.train)
        pairwise = is_pairwise(estimator)
        if not self.stack or self.stack[0].key != pairwise:
            raw = partial(self.problem.features, train=self.train, pairwise=pairwise)
            self.stack = [_Step(pairwise, None, raw(self.train), raw)]
        stepwise = _is_plain_pipeline(estimator, fit, arguments)
        *first, (name, final) = estimator.steps if stepwise else [("", estimator)]
        for depth, (step_name, step) in enumerate(first, 1):
            if depth >= len(self.stack) or self.stack[depth].key != fit.steps[depth - 1]:
                self.stack[depth:] = []
                self.stack.append(self._fit_step(fit.steps[depth - 1], step, _arguments_for_step(arguments, step_name)))
        self.stack[len(first) + 1 :] = []
        return (
            _Prepared(final, estimator, _arguments_for_step(arguments, name))
            if stepwise
            else _Prepared(final, None, arguments)
        )

    def _fit(self, fit: Planned, prepared: _Prepared, size: int | None) -> _Model:
        """Fit and time the prepared final step on the training rows. `size` is its number of trees, if it has one."""
        size = size if size and prepared.is_staged else None
        X = self._training_input()
        start = perf_counter()
        with config_context(skip_parameter_validation=True) if fit.candidate.validated else nullcontext():
            prepared.final.fit(X, *self._target_arguments(), **prepared.arguments)
        fit.candidate.validated = True
        seconds = perf_counter() - start + sum(step.seconds for step in self.stack)
        return _Model(prepared.final, prepared.pipeline, seconds, size)

    def _read_sizes(self, fit: Planned) -> list[Arrays]:
        """Read a booster at each of the candidate's sizes until it stops early, and return `Readings.arrays`."""
        task = self.job.task
        sizes = fit.candidate.sizes
        prepared = self._prepare(fit)
        readings = Readings(task.parts, task.judge, task.leads)
        if prepared.is_staged and can_be_watched(prepared.final, self.stack[-1].train, self.problem.y):
            self._read_while_growing(fit, prepared, readings)
            return readings.arrays
        largest = None
        for size in sizes:
            model = largest and largest.cut_to(size, only_to_predict=True)
            if model is None and prepared.is_staged and (largest is None or (largest.size or 0) < size):
                furthest = max(_GROWTH * size, _FIRST_FIT_TREES) if task.judge else sizes[-1]
                fitted_size = max(
                    other for other in sizes if other <= furthest and holds_stage(prepared.final, other, size)
                )
                largest = self._fit(fit, self._prepare(fit, fitted_size), fitted_size)
                model = largest.cut_to(size, only_to_predict=True)
            outcome = self._read(model or self._fit(fit, self._prepare(fit, size), size))
            if readings.add(size, outcome.parts, outcome.seen or {}):
                break
        return readings.arrays

    def _read_while_growing(self, fit: Planned, prepared: _Prepared, readings: Readings) -> None:
        """Fit the booster once, and add its predictions at each size to `readings` through the library's callbacks."""
        task = self.job.task
        parts = [*task.parts, *([] if task.seen_rows is None else [task.seen_rows])]
        truths = [take_rows(self.problem.y, rows) for rows in parts]
        classes = np.unique(self._target_arguments()[0]) if is_classifier(prepared.final) else None

        def listener(size: int, predictions: list[Array]) -> bool:
            """Read the predictions at one size, and say whether the booster should stop."""
            arrays = [
                task.reader.read(fitted_from_predictions(predicted, classes, truth))
                for predicted, truth in zip(predictions, truths, strict=True)
            ]
            arrays.append({})
            return readings.add(size, arrays[: len(task.parts)], arrays[len(task.parts)])

        extra_arguments = watch(
            prepared.final, list(map(self.stack[-1].output, parts)), set(fit.candidate.sizes), listener
        )
        with suppress(FitFinished):
            self._fit(fit, replace(prepared, arguments=prepared.arguments | extra_arguments), None)

    def _training_input(self) -> Any:
        """Return the training rows as the last fitted step gave them, as a copy if another fit may need them too."""
        shared = len(self.job.fits) > 1 or self.job.fits[0].candidate.sizes or isinstance(self.stack[-1].train, Replay)
        return private_copy(self.stack[-1].train) if shared else self.stack[-1].train

    def _target_arguments(self) -> tuple[Any, ...]:
        """Return the training rows' target as a tuple to pass to `fit`, which is empty if there is no target."""
        return () if self.problem.y is None else (take_rows(self.problem.y, self.train),)

    def _fit_step(self, key: int, step: Any, arguments: dict[str, Any]) -> _Step:
        """Fit one transformer on the output of the top of the stack, and return it with its own output."""
        below = self.stack[-1]
        start = perf_counter()
        if step is None or isinstance(step, str):
            return _Step(key, step, below.train, below.output)
        X = self._training_input()
        y = take_rows(self.problem.y, self.train)
        output = (
            step.fit_transform(X, y, **arguments)
            if hasattr(step, "fit_transform")
            else step.fit(X, y, **arguments).transform(X)
        )
        return _Step(
            key, step, reusable(output), lambda rows: step.transform(below.output(rows)), perf_counter() - start
        )

    def _read(self, model: _Model) -> Outcome:
        """Apply the task's reader to the model on each test part, and on training rows if the task asks for that."""
        task = self.job.task
        start = perf_counter()
        parts = [task.reader.read(self._facing_rows(model, rows)) for rows in task.parts]
        outcome = Outcome(parts, fit_time=model.seconds, predict_time=perf_counter() - start)
        if task.seen_rows is not None:
            with suppress(Exception) if task.reader.contained else nullcontext():
                outcome.seen = task.reader.read(self._facing_rows(model, task.seen_rows))
        return outcome

    def _facing_rows(self, model: _Model, rows: Rows) -> Fitted:
        """Pair a fitted model with these rows' features, truth and scoring parameters, for a reader."""
        pipeline = model.pipeline
        final = model.final

        def whole() -> tuple[Any, Any]:
            """Return the whole fitted model, with its steps joined again, and the rows' raw features."""
            if pipeline is None:
                return final, self.stack[0].output(rows)
            joined = copy(pipeline)
            steps = [*(step.fitted for step in self.stack[1:]), final]
            joined.steps = [(name, step) for (name, _), step in zip(pipeline.steps, steps, strict=True)]
            return joined, self.stack[0].output(rows)

        truth = take_rows(self.problem.y, rows)
        params = self.problem.for_rows(self.problem.score_params, rows)

        def on_training_rows() -> Fitted:
            return self._facing_rows(model, self._reference_rows)

        return Fitted(final, lambda: self.stack[-1].output(rows), whole, truth, params, on_training_rows)


def _is_plain_pipeline(estimator: Any, fit: Planned, arguments: dict[str, Any]) -> bool:
    """Say whether the estimator is a pipeline whose `fit` would do nothing but fit its steps in turn."""
    if type(estimator) is not Pipeline or len(fit.steps) != len(estimator.steps) or estimator.transform_input:
        return False
    *first, (_, final) = estimator.steps
    names = {name for name, _ in estimator.steps}
    is_routed = arguments and (
        get_config()["enable_metadata_routing"] or any(key.partition("__")[0] not in names for key in arguments)
    )
    all_transform = all(step is None or step == "passthrough" or hasattr(step, "transform") for _, step in first)
    return not is_routed and all_transform and hasattr(final, "fit")


def _arguments_for_step(arguments: dict[str, Any], step: str) -> dict[str, Any]:
    """Return the fit arguments that are addressed to this step of a pipeline, without their `step__` prefix."""
    return {key.partition("__")[2]: value for key, value in arguments.items() if key.partition("__")[0] == step}
