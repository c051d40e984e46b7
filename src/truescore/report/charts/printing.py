"""Figures that save as files fit to print."""

from typing import Any

import matplotlib
from matplotlib.figure import Figure

# The width and height of a chart are in inches.
SIZE = (5.5, 4.5)
# Publishers refuse matplotlib's default Type 3 fonts. Type 42 embeds the TrueType font itself.
_EMBEDDED_FONTS: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}


class PrintFigure(Figure):
    """A figure whose `savefig` embeds its fonts and, unless told otherwise, grows to hold every label."""

    def savefig(self, fname: Any, **options: Any) -> None:
        """Save the figure as matplotlib does, with the defaults for print where the format is a vector format."""
        if str(options.get("format") or fname).rpartition(".")[2].lower() in ("pdf", "svg", "eps"):
            options.setdefault("bbox_inches", "tight")
        with matplotlib.rc_context(_EMBEDDED_FONTS):
            super().savefig(fname, **options)
