"""The `likeliest` command. Each command imports the library only when it runs."""

import os
import sys

import typer

from likeliest.cli import spam
from likeliest.cli.terminal import say

app = typer.Typer(
    help="From data to action: fit distributions, classify, decide by least risk, filter spam.",
    epilog="Example: likeliest fit lifetimes.csv --column hours",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help would take longer to load than everything else
)
app.add_typer(spam.app, name="spam")


def main() -> None:
    """Run a command. Bad input ends in one message and exit status 1, with no traceback."""
    try:
        spam.take_shortcut(sys.argv[1:])
        app(prog_name="likeliest")
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (ValueError, OSError) as problem:
        say(f"Error: {problem}")
        sys.exit(1)
