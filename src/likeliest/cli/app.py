"""The list of commands."""

import typer

from likeliest.cli import evaluate, fit, predict, spam, train

app = typer.Typer(
    help="From data to action: fit distributions, classify, decide by least risk, filter spam.",
    epilog="Example: likeliest fit lifetimes.csv --column hours",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help would take longer to load than everything else
)
app.command(epilog=fit.EXAMPLE)(fit.fit)
app.command(epilog=train.EXAMPLE)(train.train)
app.command(epilog=predict.EXAMPLE)(predict.predict)
app.command(epilog=evaluate.EXAMPLE)(evaluate.evaluate)
app.add_typer(spam.app, name="spam")
