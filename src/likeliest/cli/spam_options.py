"""The options that the spam commands share."""

from pathlib import Path
from typing import Annotated

import typer

from likeliest.cli.spam_delivery import HELP

Db = Annotated[Path | None, typer.Option(readable=False, help=HELP["db"])]
Lost = Annotated[float, typer.Option("--loss-lost", help=HELP["lost"])]
Missed = Annotated[float, typer.Option("--loss-missed", help=HELP["missed"])]
Unsure = Annotated[float, typer.Option("--loss-unsure", help=HELP["unsure"])]
