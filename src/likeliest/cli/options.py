"""Options that several commands share."""

import functools
import inspect
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from likeliest.cli.terminal import repeated
from likeliest.errors import unknown


def option(metavar: str, words: str, *names: str) -> Any:
    """An option that takes a value."""
    return typer.Option(*names, metavar=metavar, help=words, show_default=False)


File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="CSV, TSV, xlsx, Parquet, Feather or JSON, maybe compressed; - is standard input.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Weights = Annotated[str | None, option("COLUMN", "How many times each row occurred.")]
LossFile = Annotated[
    str | None,
    option("FILE", "Losses: a column 'action', and one per true class. A cell may name a column."),
]
Plot = Annotated[Path | None, option("FILE", "Save a picture: .png, .svg or .pdf.")]
Report = Annotated[Path | None, option("FILE", "Save a self-contained HTML report.")]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The seed of all randomness.")]
Scheduler = Annotated[str | None, option("ADDRESS", "Make the passes on this Dask cluster.")]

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
Text = Annotated[
    list[str] | None,
    option(
        "COLUMN",
        "Learn from this free text alone, or with those of --numeric and --categorical. Repeats.",
    ),
]
Priors = Annotated[
    list[str] | None,
    option("CLASS=P", "A class's prior. Repeats. Default: its frequency.", "--prior"),
]
Group = Annotated[
    str | None, option("COLUMN", "Rows that belong together, such as a patient's, share a fold.")
]
KeepRare = Annotated[
    bool, typer.Option("--keep-rare-classes", help="Accept classes of fewer than five rows.")
]
Capacity = Annotated[
    list[str] | None,
    option("ACTION=N", "The most rows that may get an action, or a share such as 5%. Repeats."),
]


def _dialect(
    encoding: Annotated[str | None, option("NAME", "The text's encoding, if not UTF-8.")] = None,
    decimal: Annotated[
        str | None, option("MARK", "'.' or ',', where the numbers do not show which.")
    ] = None,
    separator: Annotated[
        str | None, option("MARK", "What separates cells, such as ';' or tab, if that is unclear.")
    ] = None,
    date_format: Annotated[
        str | None, option("FORMAT", "Such as %d/%m/%Y, where day and month could be swapped.")
    ] = None,
    sheet: Annotated[
        str | None, option("NAME", "The sheet of a workbook. Default: the first visible one.")
    ] = None,
    exact_labels: Annotated[
        bool,
        typer.Option("--exact-labels", help="Take labels as written: NA is one, and case matters."),
    ] = False,
    header: Annotated[
        bool | None,
        typer.Option(
            "--header/--no-header",
            help="Whether the first row holds names, if that is unclear.",
            show_default=False,
        ),
    ] = None,
    quotes: Annotated[
        bool | None,
        typer.Option(
            "--quotes/--no-quotes",
            help="Whether quotation marks enclose cells, if that is unclear.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """The options of every command that reads a table. Each is a field of `Dialect`."""


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options above in place of its `dialect` parameter."""
    own = dict(inspect.signature(command).parameters)
    del own["dialect"]
    shared = inspect.signature(_dialect).parameters

    @functools.wraps(command)
    def with_dialect(**given: Any) -> None:
        from likeliest.io.tables import Dialect

        dialect = Dialect(**{name: given.pop(name) for name in shared})
        command(dialect=dialect, **given)

    parameters = [*own.values(), *shared.values()]
    with_dialect.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_dialect.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_dialect


def pairs(given: list[str] | None, flag: str) -> dict[str, str]:
    """NAME=VALUE options as a dict."""
    found: dict[str, str] = {}
    for each in given or ():
        if "=" not in each:
            raise ValueError(f"{flag} takes NAME=VALUE, not {each!r}.")
        # A name may hold "=", as the class "<=50K" does, and so may a distribution's arguments.
        is_distribution = flag == "--prior" and "(" in each
        name, value = each.split("=", 1) if is_distribution else each.rsplit("=", 1)
        if found.setdefault(name.strip(), value.strip()) != value.strip():
            raise ValueError(repeated(f"{flag} {name.strip()}"))
    return found


def class_priors(given: list[str] | None) -> dict[str, float]:
    """The --prior options of a classifier, by class."""
    return {name: number(value, "--prior") for name, value in pairs(given, "--prior").items()}


def capacities(given: list[str] | None, actions: list[Any], rows: float) -> dict[Any, float]:
    """The --capacity options as numbers of rows, by action. A percentage is of `rows`."""
    by_text = {str(action): action for action in actions}
    caps = {}
    for name, text in pairs(given, "--capacity").items():
        if name not in by_text:
            raise unknown("action", name, by_text)
        cap = number(text.removesuffix("%"), "--capacity")
        if not cap >= 0 or not (text.endswith("%") or cap.is_integer()):
            raise ValueError(
                f"--capacity takes a whole number of rows or a percentage, not {text!r}."
            )
        caps[by_text[name]] = (
            (min(cap, 100) * rows / 100 + 1e-6) // 1 if text.endswith("%") else cap
        )
    return caps


def number(text: str, flag: str) -> float:
    """A number in an option."""
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{flag} needs a number, not {text!r}.") from None


def check_outputs(inputs: list[str | Path | None], *outputs: Path | None) -> None:
    """Before any work: no output may replace an input or another output, or lack its folder."""
    from likeliest._writing import is_open_as

    if inputs.count("-") > 1:
        raise ValueError("Only one input can be standard input. Give the other as a file.")
    read = [Path(each) for each in inputs if each and each != "-" and Path(each).is_file()]
    for each in read:
        if is_open_as(each, 1):
            raise ValueError(f"Standard output goes to the input {each}. Choose another name.")
    written = []
    for output in filter(None, outputs):
        if output.is_dir():
            raise ValueError(f"Cannot write {output}: it is a folder. Name a file in it.")
        if not output.resolve().parent.is_dir():
            raise ValueError(f"Cannot write {output}: its folder does not exist.")
        if output.is_file() and (
            any(map(output.samefile, read)) or ("-" in inputs and is_open_as(output, 0))
        ):
            raise ValueError(f"Writing {output} would replace the input. Choose another name.")
        if output.is_file() or not output.exists():
            written.append(output)
    for one, other in itertools.combinations(written, 2):
        # On macOS and Windows, names that differ only in case are one file.
        if str(one.resolve()).casefold() == str(other.resolve()).casefold():
            raise ValueError(f"Two outputs would both be written to {other}. Give each its own.")
