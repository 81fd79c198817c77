"""The `likeliest` command's entry. Each command imports the library only when it runs."""

import atexit
import gc
import os
import signal
import sys

from likeliest.cli.terminal import said, say


def main() -> None:
    """Run a command. Bad input ends in one message and exit status 1, with no traceback."""
    # Nearly all objects are made by imports and live to the end, so searching them for cycles, as
    # they are made and again at the exit, would take a sixth of a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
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
    except MemoryError:
        say("Error: There is not enough memory for this.")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


def _run(arguments: list[str]) -> None:
    said.clear()
    # Our own threads fill the cores, and idle ones of the linear algebra spin at every start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Typer's would search all packages
    if arguments[:2] == ["spam", "filter"]:  # once per message, so it does without Typer
        from likeliest.cli import spam_delivery

        sys.exit(spam_delivery.run(arguments[2:]))
    if arguments[:1] != ["spam"]:  # its store has transactions, and its workers end by SIGTERM
        _unwind_when_stopped()
    from likeliest.cli.app import app

    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="likeliest")


def _unwind_when_stopped() -> None:
    """Make SIGTERM and SIGHUP exit as Ctrl-C does, which removes drafts and spooled rows."""
    stops = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]

    def stop(number: int, _: object) -> None:
        for each in stops:  # a second signal must not cut the removal short
            signal.signal(each, signal.SIG_IGN)
        sys.exit(128 + number)

    for each in stops:
        if signal.getsignal(each) == signal.SIG_DFL:  # under nohup, SIGHUP stays ignored
            signal.signal(each, stop)
