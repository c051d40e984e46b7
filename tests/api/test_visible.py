"""What `help` and an editor show."""

import ast
import doctest
import inspect
import pydoc
import re
import typing
from pathlib import Path

import pytest

import truescore as ts
from truescore.api.plots import Plots
from truescore.formulas.registry import METRICS

# Other tests make further members of the families.
BUILT_IN = [
    name for name, metric in METRICS.items() if metric.is_built_in and not re.match("f[03]|top_[^2]|net_", name)
]
FUNCTIONS = [getattr(ts.metrics, name) for name in ts.metrics.__all__]
FUNCTIONS += [ts.evaluate, ts.choose_threshold, ts.cross_validate, ts.search, ts.softmax]
CLASSES = [ts.Threshold, ts.Study, ts.Search, ts.Comparison, Plots]
METHODS = [
    method
    for owner in CLASSES
    for name, method in inspect.getmembers(owner, inspect.isfunction)
    if not name.startswith("_") and method.__module__.startswith("truescore")
]


def test_help_lists_every_metric_as_a_function_in_the_source():
    shown = pydoc.render_doc(ts.metrics, renderer=pydoc.plaintext)
    for name in BUILT_IN:
        function = getattr(ts.metrics, name)
        source = ast.parse(Path(inspect.getsourcefile(function)).read_text())
        assert name in [node.name for node in source.body if isinstance(node, ast.FunctionDef)]
        assert re.search(rf"^    {name}\(\s*y_true", shown, re.MULTILINE)
        assert " ".join(function.__doc__.split()).startswith(METRICS[name].explanation)


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_a_functions_example_runs(function):
    (test,) = doctest.DocTestFinder().find(function)
    ran = doctest.DocTestRunner().run(test)
    assert (ran.failed, ran.attempted > 0) == (0, True)


@pytest.mark.parametrize("name", ts.metrics.__all__)
def test_a_metrics_docstring_has_just_its_arguments(name):
    function = getattr(ts.metrics, name)
    described = re.findall(r"^    (\w+):", inspect.getdoc(function).partition("Args:")[2], re.MULTILINE)
    assert described == list(inspect.signature(function).parameters)


def test_every_public_argument_has_a_type():
    for function in [*FUNCTIONS, *METHODS, ts.load]:
        hints = typing.get_type_hints(function)
        for name, parameter in inspect.signature(function).parameters.items():
            assert parameter.kind is not parameter.VAR_KEYWORD, function
            assert name == "self" or hints[name] is not typing.Any, (function, name)


def test_other_names_give_functions():
    truth, labels = [0, 1, 1, 2], [0, 1, 2, 2]
    assert ts.metrics.sensitivity is ts.metrics.recall
    assert ts.metrics.f3_macro(truth, labels) == pytest.approx((1 + 10 / 19 + 10 / 11) / 3)
    with pytest.raises(AttributeError, match="Did you mean"):
        _ = ts.metrics.acuracy
