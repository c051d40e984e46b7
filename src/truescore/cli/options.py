"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from truescore.tasks import TaskName

_COLUMNS, _SCORING, _READING, _OUTPUT = "Columns", "Scoring", "Reading the file", "Output"
_SPLITS, _RUNNING, GOAL = "Splits", "Running", "Threshold (one goal)"


def option(help: str, panel: str, metavar: str | None = None, *names: str) -> object:
    return Option(*names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False)


File = Annotated[
    str,
    Argument(
        help="A CSV, TSV, Parquet, Arrow, JSON, npz or xlsx file, a folder or glob of them, or - for standard input.",
        metavar="FILE",
    ),
]

Truth = Annotated[str | None, option("The true labels or numbers.", _COLUMNS, "COL")]
Pred = Annotated[
    list[str] | None,
    option("A model's predicted labels or numbers. Repeat the option to compare models.", _COLUMNS, "[NAME=]COL"),
]
Score = Annotated[
    list[str] | None,
    option(
        "A model's probabilities or scores for the positive class. Repeat the option to compare models.",
        _COLUMNS,
        "[NAME=]COL",
    ),
]
Proba = Annotated[
    list[str] | None,
    option("A model's probabilities, in one column per class: p_ reads p_cat and p_dog.", _COLUMNS, "[NAME=]PREFIX"),
]
TruthPrefix = Annotated[
    str | None,
    option("The truth, in one column per label or target: true_ reads true_a and true_b.", _COLUMNS, "PREFIX"),
]
Quantile = Annotated[
    list[str] | None,
    option("A quantile level and the column that forecasts it, such as 0.9=high.", _COLUMNS, "[NAME:]LEVEL=COL"),
]
Level = Annotated[float | None, option("The percentage of values that Prophet's bounds should cover.", _COLUMNS, "80")]
Series = Annotated[str | None, option("The series that each forecast belongs to.", _COLUMNS, "COL")]
Horizon = Annotated[str | None, option("How far ahead each forecast was made.", _COLUMNS, "COL")]
Baseline = Annotated[
    str | None, option("The model or column to beat. Default: the best constant prediction.", _COLUMNS, "NAME")
]
Weight = Annotated[str | None, option("Sample weights: how much each row matters.", _COLUMNS, "COL")]
Count = Annotated[str | None, option("How many independent rows each row stands for.", _COLUMNS, "COL")]
Group = Annotated[str | None, option("An id that related rows share, such as a patient id.", _COLUMNS, "COL")]
Groups = Annotated[
    list[str] | None,
    option(
        "An id that related rows share, such as a patient id. Repeat the option for several kinds of group.",
        _COLUMNS,
        "COL",
    ),
]
Time = Annotated[str | None, option("Dates or numbers that put the rows in time order.", _COLUMNS, "COL")]
Fold = Annotated[str | None, option("The fold of each out-of-fold prediction.", _COLUMNS, "COL")]
Runs = Annotated[
    list[str] | None,
    option("A model's training runs, in one column per run: a_ reads a_1, a_2 and a_3.", _COLUMNS, "[NAME=]PREFIX"),
]
Run = Annotated[str | None, option("Each row's training run, such as its seed, in a long table.", _COLUMNS, "COL")]
NoRun = Annotated[
    bool, option("Pool rows that repeat under a column such as seed, as mere samples.", _COLUMNS, None, "--no-run")
]
RowId = Annotated[
    str | None, option("Each row's id, so that repeated predictions of the same row count once.", _COLUMNS, "COL")
]
By = Annotated[
    list[str] | None,
    option("Score each value or range of this column separately, and flag the weak slices.", _COLUMNS, "COL"),
]
Explore = Annotated[
    bool,
    option(
        "Search the other columns for weak spots: rules under which a model does badly.", _COLUMNS, None, "--explore"
    ),
]
ExploreColumns = Annotated[
    list[str] | None,
    option("Search only this column for weak spots. Repeat the option for more.", _COLUMNS, "COL", "--explore-column"),
]
Across = Annotated[
    str | None,
    option("Pool the scores of the sites in this column, and give the range to expect at a new site.", _COLUMNS, "COL"),
]
TruthFile = Annotated[str | None, option("Take the truth from this file, joined by --on.", _COLUMNS, "FILE")]
On = Annotated[
    list[str] | None,
    option("The id column that both files have. Repeat the option for an id of several columns.", _COLUMNS, "COL"),
]
Target = Annotated[str | None, option("The column to predict.", _COLUMNS, "COL")]
FitDuration = Annotated[
    str | None, option("For survival, in place of --target: how long each row was followed.", _COLUMNS, "COL")
]
FitEvent = Annotated[str | None, option("With --duration: 1 for the event, and 0 for censored.", _COLUMNS, "COL")]
FitCause = Annotated[str | None, option("The value of --event that means the event. Default: 1.", _SCORING, "N")]
Drop = Annotated[list[str] | None, option("Leave this column out of the features.", _COLUMNS, "COL")]
Text = Annotated[list[str] | None, option("Read this column as categories, even if it holds numbers.", _COLUMNS, "COL")]

Positive = Annotated[
    str | None, option("The positive class. Needed only if the labels do not make it evident.", _SCORING, "LABEL")
]
Cause = Annotated[
    str, option("The event that the models predict. Any other event is a competing event. Default: 1.", _SCORING, "N")
]
Censored = Annotated[str | None, option("The value of --event that means censored. Default: 0.", _SCORING, "N")]
Task = Annotated[
    Literal["binary", "multiclass", "regression"] | None,
    option("The kind of task. Default: inferred from the data.", _SCORING),
]
AnyTask = Annotated[TaskName | None, option("The kind of task. Default: inferred from the data.", _SCORING)]
Threshold = Annotated[float | None, option("Predict positive when the score is at or above this value.", _SCORING, "T")]
ScoreType = Annotated[
    Literal["probability", "logit", "margin", "rank"] | None,
    option("What kind of number the scores are. Default: inferred from their range.", _SCORING),
]
LogTarget = Annotated[
    Literal["log", "log1p", "log2", "log10"] | None,
    option("Undo this logarithm on the truth and the predictions before scoring.", _SCORING),
]
Metrics = Annotated[
    list[str] | None,
    option(
        "Report this metric instead of the defaults. Repeat the option for more; the first is the main metric.",
        _SCORING,
        "NAME",
    ),
]
Intervals = Annotated[
    Literal["robust", "classic", "none"],
    option(
        "How to compute intervals. classic uses the textbook methods (Wilson, DeLong, McNemar). Default: robust.",
        _SCORING,
    ),
]
Confidence = Annotated[float, option("The confidence level of the intervals. Default: 0.95.", _SCORING, "LEVEL")]
Require = Annotated[
    list[str] | None,
    option(
        'Exit with status 1 unless the whole interval meets this rule, such as "roc_auc>=0.8". A rule applies to '
        'every model unless you name one, as in "new: roc_auc>=0.8". A model used as a benchmark (old in '
        '"roc_auc>old") is not checked.',
        _SCORING,
        "RULE",
    ),
]
Accept = Annotated[
    list[str] | None,
    option("Let rules pass despite a suspected leak. The only code is leaky-column.", _SCORING, "CODE"),
]
Seed = Annotated[int, option("The random seed for splits, models and intervals. Default: 0.", _SCORING, "N")]
# Saved predictions carry their study's.
FileConfidence = Annotated[
    float | None, option("The confidence level of the intervals. Default: 0.95.", _SCORING, "LEVEL")
]
FileSeed = Annotated[int | None, option("The random seed for intervals. Default: 0.", _SCORING, "N")]

Maximize = Annotated[
    str | None, option("Choose the threshold that scores best on this metric, such as f1.", GOAL, "NAME")
]
Cost = Annotated[
    str | None,
    option(
        "Choose the cheapest threshold, given the costs of a false positive (fp) and a false negative (fn).",
        GOAL,
        "fp=1,fn=5",
    ),
]
Prices = Annotated[
    str | None,
    option(
        "Add the metric cost, the mean cost of a row, at these prices of a false positive (fp) and a false negative "
        "(fn).",
        "Scoring",
        "fp=1,fn=5",
    ),
]
Share = Annotated[float | None, option("Choose the threshold that flags this share of rows, such as 0.05.", GOAL, "F")]
LabelThresholds = Annotated[
    str | None,
    option("For multilabel tasks, find each label's best threshold on this metric, such as f1.", _SCORING, "NAME"),
]
Importances = Annotated[
    bool,
    option(
        "Also measure each column's importance: how much worse the score gets when the column is shuffled.",
        _SCORING,
        None,
        "--importances",
    ),
]

DropMissing = Annotated[
    bool, option("Leave out rows with a missing truth, prediction, weight or id.", _READING, None, "--drop-missing")
]
Sheet = Annotated[str | None, option("The sheet to read from an xlsx workbook.", _READING, "NAME")]
Encoding = Annotated[
    str | None, option("The text encoding, such as cp1250. Default: detected from the file.", _READING, "NAME")
]
Decimal = Annotated[Literal[".", ","] | None, option("The decimal mark, where it is ambiguous.", _READING)]
KeepNa = Annotated[bool, option("Read NA as a class, not as a missing value.", _READING, None, "--keep-na")]
ExactLabels = Annotated[
    bool, option("Treat labels that differ in case or spaces as different classes.", _READING, None, "--exact-labels")
]

Details = Annotated[bool, option("Print every finding, metric and table.", _OUTPUT, None, "--details")]
Json = Annotated[bool, option("Print the result as JSON, and nothing else.", _OUTPUT, None, "--json")]
Markdown = Annotated[
    bool, option("Print the result as Markdown, for a comment on a pull request.", _OUTPUT, None, "--markdown")
]
Html = Annotated[Path | None, option("Also write the report as one HTML page, which works offline.", _OUTPUT, "PATH")]
PaperTable = Annotated[
    Path | None, option("Also write the table for a paper, as .tex, .md or .csv.", _OUTPUT, "PATH", "--table")
]
Charts = Annotated[Path | None, option("Also write every chart into this folder, as PDF and SVG.", _OUTPUT, "DIR")]
Mlflow = Annotated[bool, option("Also log the result, the page and any model to MLflow.", _OUTPUT, None, "--mlflow")]
Mistakes = Annotated[
    int | None, option("List the N most confident mistakes or largest errors, up to 10.", _OUTPUT, "N")
]
Lines = Annotated[list[int] | None, option("Show each model's prediction for this line of the file.", _OUTPUT, "N")]
ShowIds = Annotated[bool, option("Name the listed rows by their --row-id.", _OUTPUT, None, "--show-ids")]
SavePredictions = Annotated[
    Path | None, option("Write the out-of-fold predictions, as CSV or .parquet.", _OUTPUT, "PATH")
]

Cv = Annotated[
    str | None,
    option(
        "How to split the rows: holdout, kfold, shuffled, stratified, leave-one-out, shuffle-split, "
        "stratified-shuffle-split, group, stratified-group, leave-one-group-out, time or train-validation-test. "
        "Default: what suits the data.",
        _SPLITS,
        "KIND",
    ),
]
Folds = Annotated[int | None, option("The number of folds. Default: 5.", _SPLITS, "K")]
Repeats = Annotated[
    int | None, option("Run the cross-validation this many times, each with a new shuffle.", _SPLITS, "R")
]
TestSize = Annotated[float | None, option("The share of rows to hold out.", _SPLITS, "F")]
Gap = Annotated[int, option("The number of timestamps to skip between training and test rows.", _SPLITS, "N")]
Jobs = Annotated[
    int | None, option("The number of worker processes. Default: all cores if the fits are slow.", _RUNNING, "N")
]
Scheduler = Annotated[str | None, option("Run the fits on this Dask cluster.", _RUNNING, "ADDRESS")]
ReadingScheduler = Annotated[str | None, option("Read a large table on this Dask cluster.", _RUNNING, "ADDRESS")]

_BACKTEST = "Back-test"
FitHorizons = Annotated[
    list[float] | None,
    option(
        "Run a back-test that forecasts this many time steps from each cut-off. With --duration, it is a time at which "
        "to score risks, and may be repeated.",
        _BACKTEST,
        "N",
    ),
]
BacktestSeries = Annotated[
    str | None, option("The series that each row belongs to. The column stays a feature.", _BACKTEST, "COL")
]
Windows = Annotated[
    int | None,
    option("The number of cut-offs. Default: at least 5, and enough to test 24 steps, if they fit.", _BACKTEST, "N"),
]
Season = Annotated[
    int | None,
    option("The time steps in a season, such as 12 for months. Makes the baseline and MASE seasonal.", _BACKTEST, "N"),
]
BacktestBaseline = Annotated[
    str | None,
    option("Forecasts to beat, in place of the naive forecast. The column stays a feature.", _BACKTEST, "COL"),
]


def to_explore(explore: bool, columns: list[str] | None) -> bool | list[str]:
    """Return the argument `explore` that --explore and --explore-column stand for."""
    return columns or explore
