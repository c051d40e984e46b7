"""Running one job: several candidates on one training set, sharing what they have in common."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter
from typing import Any

from sklearn import config_context, get_config
from sklearn.pipeline import Pipeline

from truescore.data.arrays import Rows
from truescore.fitting.caught_warnings import caught_warnings
from truescore.fitting.outcome import Failure, Outcome, UnusableColumnWarning, warning_lines
from truescore.fitting.plan import Job, Planned, families
from truescore.fitting.problem import Problem, Replay, is_pairwise, private_copy, reusable, take_rows
from truescore.fitting.readers import Fitted
from truescore.fitting.readying import limit_threads
from truescore.fitting.stages import first_stages


@dataclass
class _Step:
    """A fitted step with its output, or at the bottom of the stack the raw features."""

    key: object
    fitted: Any
    train: Any
    make: Callable[[Rows], Any]
    seconds: float = 0.0
    parts: dict[int, Any] = field(default_factory=dict)

    def output(self, rows: Rows) -> Any:
        if id(rows) not in self.parts:
            self.parts[id(rows)] = reusable(self.make(rows))
        return private_copy(self.parts[id(rows)])


@dataclass(frozen=True)
class _Model:
    final: Any
    # The pipeline that it is the last step of, where the steps were fitted one by one.
    pipeline: Any
    seconds: float
    size: int | None

    def cut_to(self, size: int | None) -> "_Model | None":
        if size is None or self.size is None or (final := first_stages(self.final, size)) is None:
            return None
        return replace(self, final=final, seconds=self.seconds * size / self.size, size=size)


class JobRun:
    """Memory holds one chain of fitted steps at a time: candidates come ordered by what they share."""

    def __init__(self, problem: Problem, job: Job, threads: int | None) -> None:
        self.problem, self.job, self.threads = problem, job, threads
        self.train = job.task.split.train
        self.stack: list[_Step] = []

    def outcomes(self) -> Iterator[tuple[int, Outcome]]:
        for family in families(self.job.fits):
            largest = None
            for fit in family:
                outcome, model = self._attempt(fit, largest)
                largest = largest or model
                yield fit.index, outcome

    def _attempt(self, fit: Planned, largest: _Model | None) -> tuple[Outcome, _Model | None]:
        outcome, contained, model = Outcome(), self.job.task.reader.contained, None
        with caught_warnings() if contained else nullcontext() as caught:
            if contained:
                # Test rows may well hold only new categories, and the score already pays for that.
                warnings.simplefilter("ignore", UnusableColumnWarning)
            start = perf_counter()
            try:
                model = (largest and largest.cut_to(fit.size)) or self._fit(fit)
                outcome.fit_time = model.seconds
                self._read(model, outcome)
            except (Exception, SystemExit) as error:
                if model is not None and not contained:
                    raise
                outcome = Outcome(fit_time=perf_counter() - start, failure=Failure.of(error))
        outcome.warnings = warning_lines(caught)
        return outcome, model

    def _fit(self, fit: Planned) -> _Model:
        estimator = fit.candidate.build()
        if self.threads:
            limit_threads(estimator, self.threads)
        arguments, pairwise = self.problem.fit_arguments(estimator, self.train), is_pairwise(estimator)
        if not self.stack or self.stack[0].key != pairwise:
            raw = partial(self.problem.features, train=self.train, pairwise=pairwise)
            self.stack = [_Step(pairwise, None, raw(self.train), raw)]
        stepwise = _is_plain_pipeline(estimator, fit, arguments)
        *first, (name, final) = estimator.steps if stepwise else [("", estimator)]
        for depth, (step_name, step) in enumerate(first, 1):
            if depth >= len(self.stack) or self.stack[depth].key != fit.steps[depth - 1]:
                self.stack[depth:] = []
                self.stack.append(self._fit_step(fit.steps[depth - 1], step, _own(arguments, step_name)))
        self.stack[len(first) + 1 :] = []
        X, start = self._training_input(), perf_counter()
        with config_context(skip_parameter_validation=True) if fit.candidate.validated else nullcontext():
            final.fit(X, *self._target(), **(_own(arguments, name) if stepwise else arguments))
        fit.candidate.validated = True
        seconds = perf_counter() - start + sum(step.seconds for step in self.stack)
        return _Model(final, estimator if stepwise else None, seconds, fit.size)

    def _training_input(self) -> Any:
        shared = len(self.job.fits) > 1 or isinstance(self.stack[-1].train, Replay)
        return private_copy(self.stack[-1].train) if shared else self.stack[-1].train

    def _target(self) -> tuple[Any, ...]:
        return () if self.problem.y is None else (take_rows(self.problem.y, self.train),)

    def _fit_step(self, key: int, step: Any, arguments: dict[str, Any]) -> _Step:
        below, start = self.stack[-1], perf_counter()
        if step is None or isinstance(step, str):
            return _Step(key, step, below.train, below.output)
        X, y = self._training_input(), take_rows(self.problem.y, self.train)
        output = (
            step.fit_transform(X, y, **arguments)
            if hasattr(step, "fit_transform")
            else step.fit(X, y, **arguments).transform(X)
        )
        return _Step(
            key, step, reusable(output), lambda rows: step.transform(below.output(rows)), perf_counter() - start
        )

    def _read(self, model: _Model, outcome: Outcome) -> None:
        task, start = self.job.task, perf_counter()
        outcome.parts = [task.reader.read(self._before(model, rows)) for rows in task.parts]
        outcome.predict_time = perf_counter() - start
        if task.seen_rows is not None:
            with suppress(Exception) if task.reader.contained else nullcontext():
                outcome.seen = task.reader.read(self._before(model, task.seen_rows))

    def _before(self, model: _Model, rows: Rows) -> Fitted:
        pipeline, final = model.pipeline, model.final

        def whole() -> tuple[Any, Any]:
            if pipeline is None:
                return final, self.stack[0].output(rows)
            joined = copy(pipeline)
            steps = [*(step.fitted for step in self.stack[1:]), final]
            joined.steps = [(name, step) for (name, _), step in zip(pipeline.steps, steps, strict=True)]
            return joined, self.stack[0].output(rows)

        truth, params = take_rows(self.problem.y, rows), self.problem.for_rows(self.problem.score_params, rows)
        return Fitted(final, lambda: self.stack[-1].output(rows), whole, truth, params)


def _is_plain_pipeline(estimator: Any, fit: Planned, arguments: dict[str, Any]) -> bool:
    """Whether fitting the steps in turn is all that Pipeline.fit would do."""
    if type(estimator) is not Pipeline or len(fit.steps) != len(estimator.steps) or estimator.transform_input:
        return False
    *first, (_, final) = estimator.steps
    names = {name for name, _ in estimator.steps}
    routed = arguments and (
        get_config()["enable_metadata_routing"] or any(key.partition("__")[0] not in names for key in arguments)
    )
    transform = all(step is None or step == "passthrough" or hasattr(step, "transform") for _, step in first)
    return not routed and transform and hasattr(final, "fit")


def _own(arguments: dict[str, Any], step: str) -> dict[str, Any]:
    return {key.partition("__")[2]: value for key, value in arguments.items() if key.partition("__")[0] == step}
