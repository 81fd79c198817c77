"""The list of commands."""

from typing import Annotated

import typer

from likeliest import __version__
from likeliest.cli import evaluate, fit, predict, spam, train
from likeliest.cli.command import Command

app = typer.Typer(
    help="From data to action: fit distributions, classify, decide by least risk, filter spam.",
    epilog="Example: likeliest fit lifetimes.csv --column hours",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help would take longer to load than everything else
)
app.command(cls=Command, epilog=fit.EXAMPLE)(fit.fit)
app.command(cls=Command, epilog=train.EXAMPLE)(train.train)
app.command(cls=Command, epilog=predict.EXAMPLE)(predict.predict)
app.command(cls=Command, epilog=evaluate.EXAMPLE)(evaluate.evaluate)
app.add_typer(spam.app, name="spam")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"likeliest {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass
