"""How good is my model, really?"""

from importlib import import_module
from typing import TYPE_CHECKING

from truescore.data import forks as _forks  # noqa: F401  (it must see every fork from now on)
from truescore.errors import InputError
from truescore.version import VERSION as __version__

if TYPE_CHECKING:
    from truescore import metrics
    from truescore.analysis.findings import Finding
    from truescore.api.cross_validation import cross_validate
    from truescore.api.drop_in import GridSearchCV, RandomizedSearchCV
    from truescore.api.evaluate import choose_threshold, evaluate
    from truescore.api.evaluation import Comparison, Evaluation, Threshold
    from truescore.api.final_model import FinalModel
    from truescore.api.final_survival_model import FinalSurvivalModel
    from truescore.api.items import evaluate_items
    from truescore.api.label_sample import sample_to_label
    from truescore.api.loading import load
    from truescore.api.monitoring import monitor
    from truescore.api.monitoring_result import Monitoring
    from truescore.api.planning import plan
    from truescore.api.retrieval import evaluate_retrieval
    from truescore.api.search import search
    from truescore.api.search_result import Search
    from truescore.api.softmax import softmax
    from truescore.api.study import Study
    from truescore.api.survival import evaluate_survival
    from truescore.data.runs import Runs
    from truescore.document.plan import Plan
    from truescore.fitting.models import on_table
    from truescore.fitting.ranges import Range
    from truescore.fitting.schemes import Scheme
    from truescore.inference.estimate import Difference, Estimate

# These are loaded on first use, since scikit-learn takes a second to import and evaluating does not need it.
_NAMES_BY_MODULE = {
    "analysis.findings": ("Finding",),
    "api.cross_validation": ("cross_validate",),
    "api.drop_in": ("GridSearchCV", "RandomizedSearchCV"),
    "api.evaluate": ("choose_threshold", "evaluate"),
    "api.evaluation": ("Comparison", "Evaluation", "Threshold"),
    "api.final_model": ("FinalModel",),
    "api.final_survival_model": ("FinalSurvivalModel",),
    "api.items": ("evaluate_items",),
    "api.retrieval": ("evaluate_retrieval",),
    "api.label_sample": ("sample_to_label",),
    "api.loading": ("load",),
    "api.monitoring": ("monitor",),
    "api.monitoring_result": ("Monitoring",),
    "api.planning": ("plan",),
    "api.search": ("search",),
    "api.search_result": ("Search",),
    "api.softmax": ("softmax",),
    "api.study": ("Study",),
    "api.survival": ("evaluate_survival",),
    "data.runs": ("Runs",),
    "document.plan": ("Plan",),
    "fitting.models": ("on_table",),
    "fitting.ranges": ("Range",),
    "fitting.schemes": ("Scheme",),
    "inference.estimate": ("Difference", "Estimate"),
}
__all__ = [
    "Comparison",
    "Difference",
    "Estimate",
    "Evaluation",
    "FinalModel",
    "FinalSurvivalModel",
    "Finding",
    "GridSearchCV",
    "InputError",
    "Monitoring",
    "Plan",
    "RandomizedSearchCV",
    "Range",
    "Runs",
    "Scheme",
    "Search",
    "Study",
    "Threshold",
    "__version__",
    "choose_threshold",
    "cross_validate",
    "evaluate",
    "evaluate_items",
    "evaluate_retrieval",
    "evaluate_survival",
    "load",
    "metrics",
    "monitor",
    "on_table",
    "plan",
    "sample_to_label",
    "search",
    "softmax",
]


def __getattr__(name: str) -> object:
    """Import a public name from its module when it is first used."""
    if name == "metrics":
        return import_module("truescore.metrics")
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            globals()[name] = getattr(import_module(f"truescore.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'truescore' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
