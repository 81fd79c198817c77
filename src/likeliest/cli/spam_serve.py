"""`likeliest spam serve`, which spares each message the start of a process."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from likeliest.cli.spam_options import Db, Lost, Missed, Unsure
from likeliest.cli.terminal import say
from likeliest.spam.defaults import LOSSES

EXAMPLE = "Example: likeliest spam serve --socket spam.sock"


def serve(
    db: Db = None,
    socket: Annotated[
        Path | None,
        typer.Option(
            readable=False, help="A Unix socket for you alone. Default: the store, ending in .sock."
        ),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Listen on 127.0.0.1 instead, for every local user."),
    ] = None,
    allow_tell: Annotated[
        bool, typer.Option("--allow-tell", help="Let clients learn and forget messages.")
    ] = False,
    max_size: Annotated[int, typer.Option(min=1, help="The most bytes in a message.")] = 50 << 20,
    timeout: Annotated[
        float, typer.Option(min=0.1, help="The seconds that a client has to send its request.")
    ] = 10,
    max_connections: Annotated[
        int, typer.Option(min=1, help="The most clients served at once. Others wait.")
    ] = 32,
    lost: Lost = LOSSES["lost"],
    missed: Missed = LOSSES["missed"],
    unsure: Unsure = LOSSES["unsure"],
) -> None:
    """Answer spamc and mail servers in the spamd protocol, until SIGTERM or Ctrl-C."""
    from likeliest.spam.filter import SpamFilter, spam_loss
    from likeliest.spam.server import Server
    from likeliest.spam.spamd import Responder

    if socket is not None and port is not None:
        raise ValueError("The server listens in one place. Give --socket or --port, not both.")
    spam_filter = SpamFilter(db, spam_loss(lost, missed, unsure))
    if socket is None and port is None:
        socket = spam_filter.path.with_suffix(".sock")
        socket.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    received: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda each, _: received.append(each))
    responder = Responder(spam_filter, allow_tell)
    with Server(socket or port or 0, responder, max_size, timeout, max_connections) as server:
        try:
            spam_filter.classify(b"")
        except (OSError, ValueError) as problem:
            say(f"Mail gets no verdict for now. {problem}")
        say(f"Listening on {server.place}")
        while not received:
            server.handle_request()
