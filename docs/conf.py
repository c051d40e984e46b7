"""Sphinx's settings. The build needs no network."""

from typing import Any

from truescore import __version__

project = "truescore"
release = __version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["tools"]
# Links name headings as they do on GitHub.
myst_heading_anchors = 4
# Docstrings mark code with single backticks. Their quotes hold Python strings, so only dashes are typeset.
default_role = "literal"
smartquotes_action = "D"

autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"truescore {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_copy_source = False


def _hide_private_constructor(app: Any, kind: str, name: str, member: Any, *rest: Any) -> tuple[str, None] | None:
    """Leave out the signature of a class that only truescore creates."""
    is_made_by_user = name.endswith(("Range", "Scheme", "SearchCV"))
    return ("", None) if kind in ("class", "exception") and not is_made_by_user else None


def _keep_prose_plain(app: Any, kind: str, name: str, member: Any, options: Any, lines: list[str]) -> None:
    """Keep reStructuredText and napoleon from reading markup into the punctuation of a docstring."""
    # The bars of an absolute value would mark a substitution.
    lines[:] = [line if ">>>" in line else line.replace("|", r"\|") for line in lines]
    # Whatever precedes a colon in a property's first line would be taken for its type.
    if kind == "property":
        lines[:0] = ["..", ""]


def setup(app: Any) -> None:
    app.connect("autodoc-process-docstring", _keep_prose_plain, priority=400)
    app.connect("autodoc-process-signature", _hide_private_constructor)
