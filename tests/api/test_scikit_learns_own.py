"""scikit-learn's own tests of its search classes, run on ours."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

SWAPPED = """
import sklearn.model_selection as theirs
import truescore as ours

theirs.GridSearchCV, theirs.RandomizedSearchCV = ours.GridSearchCV, ours.RandomizedSearchCV
from sklearn.model_selection.tests.test_search import *
"""


@pytest.mark.needs_pinned_scikit_learn
def test_only_the_one_that_objects_to_the_count_of_fits_fails():
    Path("test_swapped.py").write_text(SWAPPED)
    command = [sys.executable, "-m", "pytest", "-q", "-rf", "--tb=line", "--disable-warnings", "test_swapped.py"]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    assert re.findall(r"^FAILED \S+::(\S+)", printed, re.MULTILINE) == ["test_custom_run_search"], printed[-3000:]
    assert "no attribute 'fits_'" in printed
    assert int(re.search(r"(\d+) passed", printed)[1]) > 100
