"""`likeliest spam filter`, which runs once for every message that is delivered.

It reads its options with argparse. Typer's checks take as long to load as NumPy does, and on a
mistyped option they would exit before the message had been passed on.
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from likeliest.cli.terminal import repeated, say
from likeliest.spam.defaults import LOSSES

if TYPE_CHECKING:
    from argparse import Namespace

    from likeliest.spam.filter import SpamFilter

SUMMARY = "Pass one message on, with a verdict header."
EXIT_CODES = {"spam": 0, "ham": 1, "unsure": 2, "error": 3}
HELP = {
    "db": "The store. Default: LIKELIEST_SPAM_DB, or else spam.db in your data folder.",
    "lost": "The loss of good mail called spam.",
    "missed": "The loss of spam called ham.",
    "unsure": 'The loss of saying "unsure".',
    "exit_codes": "Exit as bogofilter does: 0 spam, 1 ham, 2 unsure, 3 error.",
}


def run(arguments: list[str]) -> int:
    """Copy standard input to standard output with a verdict, and return the exit status."""
    try:
        options = _options(arguments)
    except ValueError as problem:
        say(f"Error: {str(problem).rstrip('.')}. See `likeliest spam filter --help`.")
        if not sys.stdin.isatty():
            _pass_on(sys.stdin.buffer.read(), None)
        return EXIT_CODES["error"]
    message = sys.stdin.buffer.read()
    header = None
    outcome = "error"
    try:
        losses = options.loss_lost, options.loss_missed, options.loss_unsure
        verdict = open_filter(options.db, *losses).classify(message)
        header, outcome = str(verdict), verdict.verdict
    except Exception as problem:  # whatever went wrong, the mail must go on
        say(f"The message has no verdict. {problem}")
    if not _pass_on(message, header):
        return EXIT_CODES["error"]
    return EXIT_CODES[outcome] if options.exit_codes else 0


def open_filter(db: Path | None, *losses: float) -> "SpamFilter":
    """The filter as every spam command sets it up."""
    from likeliest.spam.filter import SpamFilter, spam_loss

    return SpamFilter(db, spam_loss(*losses), processes=None)


def _options(arguments: list[str]) -> "Namespace":
    import argparse

    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            raise ValueError(message)

    given: dict[str, Any] = {}

    class Once(argparse.Action):
        def __call__(self, _: Any, options: "Namespace", value: Any, flag: Any = None) -> None:
            if given.setdefault(flag, value) != value:
                raise ValueError(repeated(flag))
            setattr(options, self.dest, value)

    parser = Parser(
        prog="likeliest spam filter",
        description=f"{SUMMARY} It goes from standard input to standard output, and gains "
        "X-Likeliest. If there can be no verdict, it still comes out and standard error says why.",
        epilog="Example: likeliest spam filter < in.eml > out.eml",
        allow_abbrev=False,
    )
    parser.add_argument("--db", action=Once, type=Path, metavar="PATH", help=HELP["db"])
    for name, default in LOSSES.items():
        told = f"{HELP[name]} Default: {default:g}."
        parser.add_argument(
            f"--loss-{name}", action=Once, type=float, default=default, metavar="X", help=told
        )
    parser.add_argument("--exit-codes", action="store_true", help=HELP["exit_codes"])
    return parser.parse_args(arguments)


def _pass_on(message: bytes, header: str | None) -> bool:
    from likeliest.spam.envelope import with_verdict_header

    try:
        # Buffered, because a raw write to a pipe may take only part of the message.
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            output.write(with_verdict_header(message, header))
    except OSError as problem:
        say(f"Error: cannot write the message: {problem}")
        return False
    return True
