"""Logging to MLflow. Only this module imports it, and only when asked to log."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import packages_distributions, version
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time
from typing import Any

from truescore.api.result import as_json, save_page
from truescore.api.tracked import Tracked, threshold_of
from truescore.document.details import Report
from truescore.document.shown import as_shown
from truescore.errors import InputError
from truescore.version import VERSION

_RUN_ID = "MLFLOW_RUN_ID"
# Every model needs these to be loaded and to read a table.
_ALWAYS_NEEDED = ("cloudpickle", "numpy", "pandas", "scikit-learn", "scipy")


def import_mlflow() -> Any:
    """Return the module mlflow, or refuse with the name of the extra that installs it."""
    try:
        # A folder named mlflow can be imported too, but has no such part.
        import_module("mlflow.tracking")
    except ImportError as error:
        raise InputError(
            f'Logging to MLflow needs the extra [mlflow] ({error}). Run: pip install "truescore-ml[mlflow]"'
        ) from None
    return import_module("mlflow")


def log_report(report: Report, model: Any = None, prefix: str | None = None, describes_model: bool = True) -> str:
    """Log a report and any model, and return the run's id.

    The plain keys always describe the model that is logged. Unless the report `describes_model`, the model's promise
    gives those keys, and the report's scores go under the name of its kind.
    """
    tracked = Tracked(prefix)
    shown = as_shown(report).document
    if not describes_model and getattr(model, "promise", None):
        tracked.add_promise(model.expected, model.threshold, model.description)
        tracked.add_scores(shown, (shown.kind,))
    else:
        tracked.add_scores(shown)
        tracked.number(("threshold",), threshold_of(shown))
    tracked.add_facts(report.document)
    return log_run(tracked, result_files(as_json(report), lambda path: save_page(report, path)), model)


def result_files(data: object, write_page: Callable[[Path], None]) -> dict[str, Callable[[Path], object]]:
    """Return the functions that write a result's JSON and its page, by the artifacts' names."""
    return {"result.json": lambda path: path.write_text(json.dumps(data, allow_nan=False)), "report.html": write_page}


def log_run(tracked: Tracked, files: Mapping[str, Callable[[Path], object]], model: Any = None) -> str:
    """Log the figures, then the files and then any model, so that a late failure loses little. Return the run's id."""
    mlflow = import_mlflow()
    with _run(mlflow) as run_id, TemporaryDirectory() as folder:
        _log_figures(mlflow, run_id, tracked)
        for name, write in files.items():
            write(path := Path(folder, name))
            mlflow.log_artifact(str(path), tracked.key(("truescore",)))
        if model is not None:
            import_module("mlflow.sklearn").log_model(
                model,
                name=tracked.key(("model",)).replace("/", "_").replace(".", "_"),
                # The default format refuses classes that it does not know, such as ours.
                serialization_format="cloudpickle",
                # MLflow would take many seconds to infer these, in another process.
                pip_requirements=_requirements(model),
            )
    return run_id


@contextmanager
def _run(mlflow: Any) -> Iterator[str]:
    """Give the id of the active run, or else of a run that MLflow starts or resumes, and that ends with the block."""
    if active := mlflow.active_run():
        yield active.info.run_id
        return
    # MLflow removes the variable on resuming its run, and the next result would then go to a new run.
    resumed = {name: value for name, value in os.environ.items() if name == _RUN_ID}
    try:
        with mlflow.start_run() as run:
            yield run.info.run_id
    finally:
        os.environ.update(resumed)


def _log_figures(mlflow: Any, run_id: str, tracked: Tracked) -> None:
    """Log the metrics, parameters and tags. MLflow refuses to change a parameter, so a changed value becomes a tag."""
    entities = mlflow.entities
    client = mlflow.MlflowClient()
    earlier = client.get_run(run_id).data.params
    changed = {key: value for key, value in tracked.params.items() if earlier.get(key, value) != value}
    now = int(time() * 1000)
    client.log_batch(
        run_id,
        metrics=[entities.Metric(key, value, now, step) for key, value, step in tracked.metrics],
        params=[entities.Param(key, value) for key, value in tracked.params.items() if key not in changed],
        tags=[entities.RunTag(key, value) for key, value in (tracked.tags | changed).items()],
        synchronous=True,
    )


def _requirements(model: Any) -> list[str]:
    """Return the installed packages whose classes the model holds, each pinned to its version."""
    import cloudpickle

    modules = set()

    class Recorder(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, part: object) -> None:
            kind = part if isinstance(part, type) else type(part)
            modules.add(str(kind.__module__).partition(".")[0])

    with open(os.devnull, "wb") as nowhere:
        Recorder(nowhere).dump(model)
    providers = packages_distributions()
    packages = {*_ALWAYS_NEEDED, *(name for module in modules - {"truescore"} for name in providers.get(module, ()))}
    return [f"truescore-ml=={VERSION}", *(f"{name}=={version(name)}" for name in sorted(packages))]
