"""The library's messages in the command line's terms: flags for argument names, and lines for positions."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from truescore.errors import FIRST_ERROR, InputError

if TYPE_CHECKING:
    from truescore.data.files.prediction_file import Loaded

_FLAGS = {
    "y_true": "--truth",
    "y": "--target",
    "y_pred": "--pred",
    "y_score": "--score",
    "pos_label": "--positive",
    "sample_weight": "--weight",
    "counts": "--count",
    "groups": "--group",
    "costs": "--cost",
    "labels": "--proba",
    "random_state": "--seed",
    "n_jobs": "--jobs",
    "X": "The table",
    "param_grid": "--grid",
    "nested=False": "--no-nested",
    'cv="shuffled"': "--cv shuffled",
    'cv="stratified"': "--cv stratified",
}
_SAME_NAME = "accept by cache confidence cv fold folds gap intervals log_target maximize n_iter repeats require row_id"
_SAME_NAME += " rule score_type task test_size threshold time"
_FLAGS |= {name: f"--{name.replace('_', '-')}" for name in _SAME_NAME.split()}
# The user's own text is in quotes, and is matched only to be passed over.
_TERMS = re.compile(r'"(?:[^"]|"(?=[^\s,.:;)?]))*"|`(?P<argument>[\w="]+)`|at position (?P<position>\d+)')


def in_flags(message: str, loaded: "Loaded | None" = None) -> str:
    def reworded(term: re.Match[str]) -> str:
        if term["position"] and loaded:
            return f"on {loaded.place} {loaded.line(int(term['position']))}"
        return _FLAGS.get(term["argument"], term[0])

    ours, mark, models_error = message.partition(FIRST_ERROR)
    return _TERMS.sub(reworded, ours) + mark + models_error


@contextmanager
def speaking_of(loaded: "Loaded") -> Iterator[None]:
    """Errors inside name lines of the file, not positions."""
    try:
        yield
    except InputError as error:
        raise InputError(in_flags(str(error), loaded)) from error
