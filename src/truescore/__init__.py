"""How good is my model, really?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from truescore.data import forks as _forks  # noqa: F401  (it must see every fork from now on)
from truescore.errors import InputError
from truescore.version import VERSION as __version__

if TYPE_CHECKING:
    from truescore import metrics
    from truescore.api.cross_validation import Study, cross_validate
    from truescore.api.drop_in import GridSearchCV, RandomizedSearchCV
    from truescore.api.evaluation import Evaluation, evaluate
    from truescore.api.result import load
    from truescore.api.search import Search, search
    from truescore.api.threshold import Threshold, choose_threshold
    from truescore.data.scores import softmax
    from truescore.fitting.schemes import Scheme
    from truescore.inference.estimate import Difference, Estimate

# Loaded on first use: scikit-learn alone takes a second to import, and evaluating predictions does not need it.
_HOMES = {
    "api.cross_validation": ("Study", "cross_validate"),
    "api.drop_in": ("GridSearchCV", "RandomizedSearchCV"),
    "api.evaluation": ("Evaluation", "evaluate"),
    "api.result": ("load",),
    "api.search": ("Search", "search"),
    "api.threshold": ("Threshold", "choose_threshold"),
    "data.scores": ("softmax",),
    "fitting.schemes": ("Scheme",),
    "inference.estimate": ("Difference", "Estimate"),
}
__all__ = [
    "Difference",
    "Estimate",
    "Evaluation",
    "GridSearchCV",
    "InputError",
    "RandomizedSearchCV",
    "Scheme",
    "Search",
    "Study",
    "Threshold",
    "__version__",
    "choose_threshold",
    "cross_validate",
    "evaluate",
    "load",
    "metrics",
    "search",
    "softmax",
]


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("truescore.metrics")
    for module, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"truescore.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'truescore' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
