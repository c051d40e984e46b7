"""What reading item scores settles about their ranks, and whether the items are data sets."""

from dataclasses import dataclass, field

from truescore.errors import InputError, arg, if_flag
from truescore.formulas.metric import HIGHER, Metric
from truescore.tasks.items.failures import Failures
from truescore.tasks.items.ranks import MEAN_RANK, rank_metric

DATA_SETS = "data set", "data sets"
HIDES_FAILURES = (
    f"This result leaves out the items that some model lacks, which could flatter that model's {MEAN_RANK}. Evaluate "
    f"again, with {MEAN_RANK} among the metrics."
)
UNCHECKED_RUNS = (
    f"The training runs were not checked for {MEAN_RANK}. Evaluate again, with {MEAN_RANK} among the metrics."
)


@dataclass(frozen=True)
class RankFacts:
    """The number of models that were ranked and their failures, or else why there are no ranks."""

    models: int = 0
    failures: Failures = field(default_factory=Failures)
    refusal: str = ""
    # Whether some training runs are better than others over all items, and whether the outputs then lack the runs.
    has_lucky_runs: bool = False
    hides_lucky_runs: bool = False

    def metric(self, noun: str) -> Metric:
        """Return the metric `mean_rank`, or refuse it. `noun` names an item."""
        if self.refusal:
            raise InputError(self.refusal, argument="metrics")
        return rank_metric(self.models, noun, self.has_lucky_runs)


def ranks_option() -> str:
    """Return what the user writes to ask for mean ranks, as a flag or as an argument."""
    return if_flag("shared_items", f"--metric {MEAN_RANK}", f'metrics="{MEAN_RANK}"')


def rank_note(is_asked: bool, direction: int, names: tuple[str, str]) -> list[str]:
    """Return a note on how the models were ranked, or one that suggests ranks for a mean over data sets."""
    if is_asked:
        best = "highest" if direction == HIGHER else "lowest"
        return [f"On each {names[0]}, the {best} score has rank 1, and ties share their ranks."]
    if names != DATA_SETS:
        return []
    return [
        "A mean over data sets is swayed most by the data sets on which scores vary most. To weigh all data sets "
        f"equally, use {ranks_option()}."
    ]


def why_no_ranks(models: int, has_humans: bool, is_split: bool) -> str:
    """Return why these scores cannot be ranked, or "" if they can."""
    if models < 2:
        return (
            f"{MEAN_RANK} ranks models against each other, and there is only one model. Give the scores of at least "
            f"two models, or name the column of models with {arg('model')}."
        )
    if has_humans:
        return f"Human labels cannot correct {MEAN_RANK}. Leave out {arg('human')} to rank by the judge's scores."
    if is_split:
        return (
            f"{MEAN_RANK} ranks each item once, but a column of {arg('by')} has several values within an item. Slice "
            f"by another column. If those rows are different items, add that column to {arg('item')}."
        )
    return ""
