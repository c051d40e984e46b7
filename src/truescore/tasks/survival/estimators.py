"""What a survival estimator declares about itself. scikit-survival is GPL, so its models are known by name alone."""

from collections.abc import Iterator
from typing import Any

from sklearn.pipeline import Pipeline

_LIBRARY = "sksurv"
_MOST_LAYERS = 20
# This attribute is false where `predict` is a time.
_DECLARATION = "_predict_risk_score"
# A wrapper keeps the model that predicts for it under one of these names. Those of fitted models come first.
_INNER = ("best_estimator_", "final_estimator_", "estimator_", "meta_estimator", "estimator")
# With another value of one of these settings, scikit-survival's models have a survival function that only raises.
_SETTINGS_FOR_RISKS = {"fit_baseline_model": True, "loss": "coxph", "low_memory": False}


def layers(model: Any) -> Iterator[Any]:
    """Yield the model, and then each model inside that makes its predictions, such as a pipeline's last step."""
    for _ in range(_MOST_LAYERS):
        if not hasattr(model, "fit"):
            return
        yield model
        if isinstance(model, Pipeline):
            # The pipeline's own fit says what is wrong with malformed steps.
            model = next((step[-1] for step in model.steps[-1:] if isinstance(step, tuple | list)), None)
        else:
            model = next((inner for name in _INNER if (inner := getattr(model, name, None)) is not None), None)


def _is_of_the_library(layer: Any) -> bool:
    return any(parent.__module__.partition(".")[0] == _LIBRARY for parent in type(layer).__mro__)


def is_for_survival(model: Any) -> bool:
    """Say whether the model evidently predicts survival. Its tags may not, since IPCRidge is tagged as a regressor."""
    return any(
        _is_of_the_library(layer) or hasattr(layer, "predict_survival_function") or hasattr(layer, _DECLARATION)
        for layer in layers(model)
    )


def predicts_time(model: Any) -> bool:
    """Say whether a fitted model's `predict` is a time, so that a higher value means a later event.

    This reads the attribute that scikit-survival's `score` reads. Wrappers such as GridSearchCV do not pass it on.
    """
    declaring = (layer for layer in layers(model) if hasattr(layer, _DECLARATION))
    return not getattr(next(declaring, None), _DECLARATION, True)


def gives_risks(model: Any) -> bool:
    """Say whether the model, fitted or not, has a `predict_survival_function` that works with its settings."""
    inside = list(layers(model))
    is_switched_off = any(
        getattr(layer, setting, needed) != needed
        for layer in inside
        if _is_of_the_library(layer)
        for setting, needed in _SETTINGS_FOR_RISKS.items()
    )
    # Pipelines and searches hold their model as it is. Any other wrapper may change what the model predicts.
    predictor = next((layer for layer in inside if not _only_passes_on(layer)), None)
    return not is_switched_off and hasattr(predictor, "predict_survival_function")


def _only_passes_on(layer: Any) -> bool:
    """Say whether this layer is a pipeline, or a search that predicts with its winner."""
    return isinstance(layer, Pipeline) or (hasattr(layer, "refit") and hasattr(layer, "estimator"))


def predictor_and_input(model: Any, X: Any) -> tuple[Any, Any]:
    """Return the fitted model inside any pipelines and searches, and the features as they reach that model."""
    for layer in layers(model):
        if not _only_passes_on(layer):
            return layer, X
        for _, step in layer.steps[:-1] if isinstance(layer, Pipeline) else ():
            X = step.transform(X) if hasattr(step, "transform") else X
    return model, X
