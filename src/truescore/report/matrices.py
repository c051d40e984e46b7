"""Which classes a confusion matrix shows, when it cannot show all."""

import numpy as np

from truescore.report.wording import Document

_MOST_SHOWN = 12


def most_confused(document: Document) -> list[int]:
    """Positions in the document's matrices: all, or those in the first model's commonest confusions."""
    errors = np.array(document["confusion"][0]["counts"], float)
    if len(errors) <= _MOST_SHOWN:
        return list(range(len(errors)))
    np.fill_diagonal(errors, 0)
    pairs = np.column_stack(np.unravel_index(np.argsort(-errors, axis=None, kind="stable"), errors.shape))
    return sorted(list(dict.fromkeys(pairs.ravel().tolist()))[:_MOST_SHOWN])
