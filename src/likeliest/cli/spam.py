"""`likeliest spam`: learn from mail, and judge it."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from likeliest.cli.terminal import progress, say, show_table
from likeliest.wording import counted, printable

if TYPE_CHECKING:
    from likeliest.mail.mailboxes import Letter
    from likeliest.mail.spam_filter import SpamFilter

app = typer.Typer(
    help="Learn from mail, and tell spam from good mail (ham).",
    epilog="Example: likeliest spam learn --ham inbox.mbox --spam junk.mbox",
    no_args_is_help=True,
    rich_markup_mode=None,
)

EXIT_CODES = {"spam": 0, "ham": 1, "unsure": 2, "error": 3}
_MAIL = "an mbox (plain or compressed), Maildir, .eml file or folder; - is standard input"

Db = Annotated[
    Path | None,
    typer.Option(
        readable=False, help="The store. Default: LIKELIEST_SPAM_DB, or else your data folder."
    ),
]
Paths = Annotated[
    list[str] | None, typer.Argument(metavar="[PATH]...", help=f"Mail: {_MAIL}, and the default.")
]
Ham = Annotated[
    list[str] | None, typer.Option(metavar="PATH", help=f"Good mail: {_MAIL}. Repeats.")
]
Spam = Annotated[list[str] | None, typer.Option(metavar="PATH", help="Spam, likewise. Repeats.")]
Lost = Annotated[float, typer.Option("--loss-lost", help="The loss of good mail called spam.")]
Missed = Annotated[float, typer.Option("--loss-missed", help="The loss of spam called ham.")]
Unsure = Annotated[float, typer.Option("--loss-unsure", help='The loss of saying "unsure".')]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
ExitCodes = Annotated[
    bool, typer.Option("--exit-codes", help="Exit as bogofilter: 0 spam, 1 ham, 2 unsure, 3 error.")
]


class _InDelivery(TyperCommand):
    """A mistyped option must neither swallow the mail nor exit with 2, which means "unsure"."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        coded = "--exit-codes" in args or self.name == "filter"
        try:
            return super().parse_args(ctx, args)
        except Exception as problem:
            if not coded or not hasattr(problem, "format_message"):
                raise
            if self.name == "filter" and not sys.stdin.isatty():
                _pass_on(sys.stdin.buffer.read(), None)
            say(f"Error: {problem.format_message()}")
            raise typer.Exit(EXIT_CODES["error"]) from None


@app.command(epilog="Example: likeliest spam learn --ham ~/Maildir --spam ~/Maildir/.Junk")
def learn(ham: Ham = None, spam: Spam = None, db: Db = None, as_json: Json = False) -> None:
    """Learn good mail and spam. A message counts once, under its latest label."""
    if not ham and not spam:
        raise ValueError("There is nothing to learn. Give --ham PATH, --spam PATH or both.")
    _check_exist([*(ham or []), *(spam or [])])
    for label, paths in (("ham", ham), ("spam", spam)):
        if paths:
            with _reading(paths, f"Learning {label}") as letters:
                changes = _filter(db).learn(letters, label)
            if as_json:
                print(json.dumps({"label": label, **vars(changes)}))
            else:
                print(
                    f"Learnt {counted(changes.added, 'new message')} as {label}; {changes.moved:,} "
                    f"moved from the other label, {changes.unchanged:,} already known."
                )


@app.command(epilog="Example: likeliest spam forget mistake.eml")
def forget(paths: Paths = None, db: Db = None, as_json: Json = False) -> None:
    """Undo the learning of messages."""
    _check_exist(paths or [])
    with _reading(paths, "Forgetting") as letters:
        changes = _filter(db).forget(letters)
    print(
        json.dumps(vars(changes)) if as_json else f"Forgot {counted(changes.forgotten, 'message')}."
    )
    if changes.unchanged:
        say(
            f"The store never knew {counted(changes.unchanged, 'message')}, or forgot them earlier."
        )


@app.command(cls=_InDelivery, epilog="Example: likeliest spam classify --json inbox.mbox")
def classify(
    paths: Paths = None,
    db: Db = None,
    lost: Lost = 20.0,
    missed: Missed = 1.0,
    unsure: Unsure = 0.2,
    as_json: Json = False,
    exit_codes: ExitCodes = False,
) -> None:
    """Print a verdict for each message, in order. An exit code is that of the last."""
    outcome = "error"
    try:
        _check_exist(paths or [])
        for each in _filter(db, lost, missed, unsure).classify_all(paths or "-"):
            place = f"{printable(each.source)}:{each.number}"
            line = f"{each.verdict:6}  {each.probability:.6f}  {each.log_odds:7.2f}  {place}"
            sys.stdout.write(f"{json.dumps(vars(each)) if as_json else line}\n")
            outcome = each.verdict
    except Exception as problem:
        if not exit_codes:
            raise
        say(f"Error: {problem}")
        raise typer.Exit(EXIT_CODES["error"]) from None
    if outcome == "error":
        say("There are no messages in this mail.")
    raise typer.Exit(EXIT_CODES[outcome] if exit_codes else 0)


@app.command("filter", cls=_InDelivery, epilog="Example: likeliest spam filter < in.eml > out.eml")
def filter_(
    db: Db = None,
    lost: Lost = 20.0,
    missed: Missed = 1.0,
    unsure: Unsure = 0.2,
    exit_codes: ExitCodes = False,
) -> None:
    """Copy one message from standard input to output, with an X-Likeliest verdict header.

    If there can be no verdict, the message still comes out, and standard error says why.
    """
    message, verdict = sys.stdin.buffer.read(), None
    try:
        verdict = _filter(db, lost, missed, unsure).classify(message)
    except Exception as problem:  # whatever went wrong, the mail must go on
        say(f"The message has no verdict. {problem}")
    _pass_on(message, verdict and str(verdict))
    if exit_codes:
        raise typer.Exit(EXIT_CODES[verdict.verdict if verdict else "error"])


@app.command(epilog="Example: likeliest spam explain --top 5 puzzling.eml")
def explain(
    paths: Paths = None,
    db: Db = None,
    top: Annotated[int, typer.Option(min=1, help="The number of tokens to show.")] = 15,
    lost: Lost = 20.0,
    missed: Missed = 1.0,
    unsure: Unsure = 0.2,
    as_json: Json = False,
) -> None:
    """Show the tokens that decided each message, and what each adds to the log-odds of spam."""
    from likeliest.mail.mailboxes import read_mail

    spam_filter = _filter(db, lost, missed, unsure)
    for letter in read_mail(paths or "-"):
        verdict, clues = spam_filter.classify(letter), spam_filter.explain(letter, top)
        if as_json:
            print(json.dumps({**vars(verdict), "tokens": [vars(clue) for clue in clues]}))
        else:
            print(f"{printable(letter.source)}:{letter.number}: {verdict}")
            rows = ([round(clue.weight, 3), *clue.seen, clue.field, clue.token] for clue in clues)
            show_table(["weight", "in ham", "in spam", "field", "token"], rows)


@app.command(epilog="Example: likeliest spam stats")
def stats(db: Db = None, as_json: Json = False) -> None:
    """Show where the store is and how much it holds."""
    spam_filter = _filter(db)
    _show({"path": str(spam_filter.path), **vars(spam_filter.stats())}, as_json)


@app.command(epilog="Example: likeliest spam prune --keep 200000")
def prune(
    keep: Annotated[int, typer.Option(min=1, help="The most tokens to keep.")] = 1_000_000,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Bound the size of the store, by dropping its rarest tokens."""
    spam_filter = _filter(db)
    _show({"dropped": spam_filter.prune(keep), **vars(spam_filter.stats())}, as_json)


@app.command(epilog="Example: likeliest spam evaluate --ham inbox.mbox --spam junk.mbox")
def evaluate(
    ham: Ham = None,
    spam: Spam = None,
    db: Annotated[
        Path | None, typer.Option(help="Judge this store. Default: cross-validate.")
    ] = None,
    folds: Annotated[int, typer.Option(min=2, max=100, help="Folds of cross-validation.")] = 5,
    lost: Lost = 20.0,
    missed: Missed = 1.0,
    unsure: Unsure = 0.2,
    as_json: Json = False,
) -> None:
    """Count the mistakes on mail whose labels you know. No store is changed."""
    from likeliest.mail.evaluation import cross_validate, judge

    _check_exist([*(ham or []), *(spam or [])])
    spam_filter, mail = _filter(db, lost, missed, unsure), (ham or [], spam or [])
    with progress("Evaluating"):
        result = judge(spam_filter, *mail) if db else cross_validate(*mail, folds, spam_filter.loss)
    if result.already_learnt:
        say(
            f"The store has learnt {counted(result.already_learnt, 'message')} of these, which "
            "flatters it. Leave out --db to cross-validate."
        )
    _show(vars(result), as_json)


def _filter(db: Path | None, *losses: float) -> "SpamFilter":
    from likeliest.mail.spam_filter import SpamFilter, spam_loss
    from likeliest.numerics.runner import thread_count

    # Beyond eight workers, the process that reads the mailbox cannot keep up.
    return SpamFilter(db, spam_loss(*losses), processes=min(thread_count(), 8))


def _pass_on(message: bytes, verdict: str | None) -> None:
    from likeliest.mail.envelope import stamped

    # Buffered, because a raw write to a pipe may take only part of the message.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        output.write(stamped(message, verdict))


def _check_exist(paths: list[str]) -> None:
    """Refuse a mistyped path before any of the others has changed the store."""
    from likeliest.mail.mailboxes import check_path

    for path in paths:
        check_path(path)


@contextmanager
def _reading(paths: list[str] | None, label: str) -> Iterator[Iterator["Letter"]]:
    from likeliest.mail.mailboxes import read_mail

    def letters() -> Iterator["Letter"]:
        for letter in read_mail(paths or "-"):
            advance(1)
            yield letter

    with progress(label) as advance:
        yield letters()


def _show(facts: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(facts))
    else:
        show_table(["", ""], ([name.replace("_", " "), value] for name, value in facts.items()))
