"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, words: str, *names: str) -> Any:
    """An option that takes a value."""
    return typer.Option(*names, metavar=metavar, help=words, show_default=False)


File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="CSV, TSV, xlsx, Parquet or JSON Lines, maybe gzipped; - is standard input.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Weights = Annotated[str | None, option("COLUMN", "How many times each row occurred.")]
LossFile = Annotated[
    str | None, option("FILE", "Losses: a column 'action', and one per true class.")
]
Plot = Annotated[Path | None, option("FILE", "Save a picture: .png, .svg or .pdf.")]
Report = Annotated[Path | None, option("FILE", "Save a self-contained HTML report.")]
Seed = Annotated[int, typer.Option(help="The seed of all randomness.")]
Scheduler = Annotated[str | None, option("ADDRESS", "Make the passes on this Dask cluster.")]

Encoding = Annotated[str | None, option("NAME", "The text's encoding, if not UTF-8.")]
Decimal = Annotated[str | None, option("MARK", "'.' or ',', where the numbers do not show which.")]
Sheet = Annotated[str | None, option("NAME", "The sheet of a workbook. Default: the first.")]
ExactLabels = Annotated[
    bool,
    typer.Option("--exact-labels", help="Take labels as written: NA is one, and case matters."),
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header",
        help="Whether the first row holds names, if that is unclear.",
        show_default=False,
    ),
]

Target = Annotated[str, option("COLUMN", "The column of classes.")]
Classifier = Annotated[
    str,
    option(
        "NAME",
        "auto (the default blend), naive (calibrated naive Bayes), or a textbook model: "
        "gaussian, qda, lda, categorical, multinomial, bernoulli.",
        "--model",
    ),
]
Ignore = Annotated[list[str] | None, option("COLUMN", "Leave out a column. Repeats.")]
Categorical = Annotated[list[str] | None, option("COLUMN", "Read a column as labels. Repeats.")]
Numeric = Annotated[
    list[str] | None,
    option("COLUMN", "Keep a column of numbers that looks like an identifier. Repeats."),
]
Text = Annotated[str | None, option("COLUMN", "Classify this column of free text.")]
Priors = Annotated[
    list[str] | None,
    option("CLASS=P", "A class's prior. Repeats. Default: its frequency.", "--prior"),
]


def pairs(given: list[str] | None, flag: str) -> dict[str, str]:
    """NAME=VALUE options as a dict."""
    found = {}
    for each in given or ():
        if "=" not in each:
            raise ValueError(f"{flag} takes NAME=VALUE, not {each!r}.")
        # A name may hold "=", as the class "<=50K" does, and so may a distribution's arguments.
        is_distribution = flag == "--prior" and "(" in each
        name, value = each.split("=", 1) if is_distribution else each.rsplit("=", 1)
        found[name.strip()] = value.strip()
    return found


def class_priors(given: list[str] | None) -> dict[str, float]:
    """The --prior options of a classifier, by class."""
    return {name: number(value, "--prior") for name, value in pairs(given, "--prior").items()}


def number(text: str, flag: str) -> float:
    """A number in an option."""
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{flag} needs a number, not {text!r}.") from None


def check_outputs(inputs: list[str | Path | None], *outputs: Path | None) -> None:
    """Before any work: no output may replace an input, or lack its folder."""
    for output in filter(None, outputs):
        if not output.resolve().parent.is_dir():
            raise ValueError(f"Cannot write {output}: its folder does not exist.")
        files = (Path(each) for each in inputs if each)
        if output.is_file() and any(each.is_file() and output.samefile(each) for each in files):
            raise ValueError(f"Writing {output} would replace the input. Choose another name.")
