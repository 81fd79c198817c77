"""`likeliest spam`: learn from mail, and judge it."""

import itertools
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from likeliest._progress import progress, tracked
from likeliest.cli import spam_delivery, spam_serve
from likeliest.cli.command import Command
from likeliest.cli.options import Json
from likeliest.cli.spam_delivery import EXIT_CODES, HELP, open_filter
from likeliest.cli.spam_options import Db, Lost, Missed, Unsure
from likeliest.cli.terminal import say, show_table
from likeliest.spam.defaults import KEPT_TOKENS, LOSSES
from likeliest.wording import counted, printable, shown

if TYPE_CHECKING:
    from likeliest.spam.mailboxes import Message

Item = TypeVar("Item")

app = typer.Typer(
    help="Learn from mail, and tell spam from good mail (ham).",
    epilog="Example: likeliest spam learn --ham inbox.mbox --spam junk.mbox",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_MAIL = "an mbox (plain or compressed), Maildir, .eml file or folder; - is standard input"
_FOLDS = "The first of this many parts is only learnt. Undated mail is cross-validated."

Paths = Annotated[
    list[str] | None, typer.Argument(metavar="[PATH]...", help=f"Mail: {_MAIL}, and the default.")
]
Ham = Annotated[
    list[str] | None, typer.Option(metavar="PATH", help=f"Good mail: {_MAIL}. Repeats.")
]
Spam = Annotated[list[str] | None, typer.Option(metavar="PATH", help="Spam, likewise. Repeats.")]
ExitCodes = Annotated[bool, typer.Option("--exit-codes", help=HELP["exit_codes"])]


class _WithExitCodes(Command):
    """A mistyped option must not exit with 2 where that means "unsure"."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        coded = "--exit-codes" in args
        try:
            return super().parse_args(ctx, args)
        except Exception as problem:  # the class of usage errors differs between Typer's versions
            if coded and getattr(problem, "exit_code", None):
                problem.exit_code = EXIT_CODES["error"]  # type: ignore[attr-defined]
            raise


@app.command(
    cls=Command, epilog="Example: likeliest spam learn --ham ~/Maildir --spam ~/Maildir/.Junk"
)
def learn(ham: Ham = None, spam: Spam = None, db: Db = None, as_json: Json = False) -> None:
    """Learn good mail and spam. A message counts once, under its latest label."""
    if not ham and not spam:
        raise ValueError("There is nothing to learn. Give --ham PATH, --spam PATH or both.")
    _check_exist([*(ham or []), *(spam or [])])
    for good, junk in itertools.product(ham or [], spam or []):
        a, b = sorted((Path(good).resolve(), Path(junk).resolve()))
        # A Maildir's own folders, such as .Junk, are not read with it.
        if (b.is_relative_to(a) and not b.relative_to(a).as_posix().startswith(".")) or a == b:
            raise ValueError(
                f"{b} would be learnt both as ham and as spam. Give paths that are apart."
            )
    with _reading("Learning") as read:
        *results, conflicts = open_filter(db).learn_both(read(ham or []), read(spam or []))
    for label, paths, changes in zip(("ham", "spam"), (ham, spam), results, strict=True):
        if paths and as_json:
            print(json.dumps({"label": label, **vars(changes)}))
        elif paths:
            print(
                f"Learnt {counted(changes.added, 'new message')} as {label}; {changes.moved:,} "
                f"moved from the other label, {changes.unchanged:,} already known."
            )
    for place in conflicts:
        say(f"{place} is also among the ham, so it is not learnt as spam.")


@app.command(cls=Command, epilog="Example: likeliest spam forget mistake.eml")
def forget(paths: Paths = None, db: Db = None, as_json: Json = False) -> None:
    """Undo the learning of messages."""
    _check_exist(paths or [])
    with _reading("Forgetting") as read:
        changes = open_filter(db).forget(read(paths or ["-"]))
    print(
        json.dumps(vars(changes)) if as_json else f"Forgot {counted(changes.forgotten, 'message')}."
    )
    if changes.unchanged:
        say(
            f"The store never knew {counted(changes.unchanged, 'message')}, or forgot them earlier."
        )


@app.command(cls=_WithExitCodes, epilog="Example: likeliest spam classify --json inbox.mbox")
def classify(
    paths: Paths = None,
    db: Db = None,
    lost: Lost = LOSSES["lost"],
    missed: Missed = LOSSES["missed"],
    unsure: Unsure = LOSSES["unsure"],
    as_json: Json = False,
    exit_codes: ExitCodes = False,
) -> None:
    """Print a verdict for each message, in order. An exit code is that of the last."""
    outcome = "error"
    try:
        _check_exist(paths or [])
        verdicts = open_filter(db, lost, missed, unsure).classify_all(paths or "-")
        for each in _unless_printed(verdicts, "Classifying"):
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


@app.command(
    "filter",
    help=spam_delivery.SUMMARY,
    add_help_option=False,
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)
def filter_(context: typer.Context) -> None:
    raise typer.Exit(spam_delivery.run(context.args))


app.command(cls=Command, epilog=spam_serve.EXAMPLE)(spam_serve.serve)


@app.command(cls=Command, epilog="Example: likeliest spam explain --top 5 puzzling.eml")
def explain(
    paths: Paths = None,
    db: Db = None,
    top: Annotated[int, typer.Option(min=1, help="The number of tokens to show.")] = 15,
    lost: Lost = LOSSES["lost"],
    missed: Missed = LOSSES["missed"],
    unsure: Unsure = LOSSES["unsure"],
    as_json: Json = False,
) -> None:
    """Show the tokens that decided each message.

    A token's weight is what it adds to the log-odds of spam.
    """
    from likeliest.spam.mailboxes import read_mail

    spam_filter = open_filter(db, lost, missed, unsure)
    for message in _unless_printed(read_mail(paths or "-"), "Explaining"):
        verdict = spam_filter.classify(message)
        tokens = spam_filter.explain(message, top)
        if as_json:
            print(json.dumps({**vars(verdict), "tokens": [vars(token) for token in tokens]}))
        else:
            print(f"{printable(message.source)}:{message.number}: {verdict}")
            rows = (
                [round(token.weight, 3), *token.seen, token.field, token.token] for token in tokens
            )
            show_table(["weight", "in ham", "in spam", "field", "token"], rows)


@app.command(cls=Command, epilog="Example: likeliest spam stats")
def stats(db: Db = None, as_json: Json = False) -> None:
    """Show where the store is and how much it holds."""
    spam_filter = open_filter(db)
    _show({"path": str(spam_filter.path), **vars(spam_filter.stats())}, as_json)


@app.command(cls=Command, epilog="Example: likeliest spam prune --keep 200000")
def prune(
    keep: Annotated[int, typer.Option(min=1, help="The most tokens to keep.")] = KEPT_TOKENS,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Bound the size of the store, by dropping its rarest tokens."""
    spam_filter = open_filter(db)
    with progress("Pruning"):
        facts = {"dropped": spam_filter.prune(keep), **vars(spam_filter.stats())}
    _show(facts, as_json)


@app.command(
    cls=Command, epilog="Example: likeliest spam evaluate --ham inbox.mbox --spam junk.mbox"
)
def evaluate(
    ham: Ham = None,
    spam: Spam = None,
    db: Annotated[
        Path | None, typer.Option(help="Judge this store. Default: a new one, as the mail arrives.")
    ] = None,
    folds: Annotated[int, typer.Option(min=2, max=100, help=_FOLDS)] = 5,
    lost: Lost = LOSSES["lost"],
    missed: Missed = LOSSES["missed"],
    unsure: Unsure = LOSSES["unsure"],
    as_json: Json = False,
) -> None:
    """Count the mistakes on mail whose labels you know. No store is changed."""
    from likeliest.spam.evaluation import judge, replay

    _check_exist([*(ham or []), *(spam or [])])
    spam_filter = open_filter(db, lost, missed, unsure)
    mail = (ham or [], spam or [])
    with progress("Evaluating"):
        result = judge(spam_filter, *mail) if db else replay(*mail, folds, spam_filter.loss, None)
    if result.already_learnt:
        say(
            f"The store has learnt {counted(result.already_learnt, 'message')} of these, which "
            "flatters it. Leave out --db to judge a new store."
        )
    _show(vars(result), as_json)


def _check_exist(paths: list[str]) -> None:
    """Refuse a mistyped path before any of the others has changed the store."""
    from likeliest.spam.mailboxes import check_path, is_future_folder

    for path in paths:
        check_path(path)
        if is_future_folder(path):
            say(f"The Maildir has no folder {path} yet, so there is no mail in it.")


@contextmanager
def _reading(label: str) -> Iterator[Callable[[list[str]], Iterator["Message"]]]:
    """A reader of mail that advances a progress bar."""
    from likeliest.spam.mailboxes import read_mail

    def read(paths: list[str]) -> Iterator["Message"]:
        for message in read_mail(paths):
            advance(1)
            yield message

    with progress(label) as advance:
        yield read


def _unless_printed(items: Iterable[Item], label: str) -> Iterable[Item]:
    """Count the items on the line of progress, unless their results appear on the terminal."""
    return items if sys.stdout.isatty() else tracked(items, label)


def _show(facts: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(facts))
    else:
        for name, value in facts.items():
            print(f"{name.replace('_', ' '):16}{shown(value)}")
