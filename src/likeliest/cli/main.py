"""The `likeliest` command's entry. Each command imports the library only when it runs."""

import os
import sys

from likeliest.cli.terminal import say


def main() -> None:
    """Run a command. Bad input ends in one message and exit status 1, with no traceback."""
    try:
        _run(sys.argv[1:])
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (ValueError, OSError) as problem:
        named = isinstance(problem, OSError) and problem.filename and problem.strerror
        say(f"Error: {problem.filename}: {problem.strerror}." if named else f"Error: {problem}")  # type: ignore[union-attr]
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


def _run(arguments: list[str]) -> None:
    if arguments[:1] == ["spam"]:
        # Mail needs no threads for linear algebra, and idle ones spin at every start.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if arguments[:2] == ["spam", "filter"]:  # once per message, so it does without Typer
        from likeliest.cli import spam_delivery

        sys.exit(spam_delivery.run(arguments[2:]))
    from likeliest.cli.app import app

    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="likeliest")
