"""One model on one set of rows."""

from dataclasses import dataclass

from truescore.data.arrays import Rows
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.engine.memo import Memo


@dataclass(eq=False)
class Scored(Memo):
    data: Predictions
    output: Output

    def take(self, rows: Rows, part: Predictions) -> "Scored":
        """The same model on some rows, whose Predictions are `part`."""
        for name, output in self.data.models.items():
            if output is self.output:
                return Scored(part, part.models[name])
        return Scored(part, self.output.take(rows))
