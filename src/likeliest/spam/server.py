"""The sockets, threads and limits of the spamd server."""

import socket
import socketserver
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from likeliest.spam.spamd import RefusalError, Responder, Status, log, read_request

T = TypeVar("T")

_HURRIED_SECONDS = 1.0  # the time for a request while others wait, or the server is stopping
_POLL_SECONDS = 0.1
_CHUNK = 1 << 18


class Server(socketserver.TCPServer):
    """Serves a Unix socket or a loopback port, with a pool of threads.

    Connections past the limit wait in the listen queue, and slow clients must then make way.
    Closing it finishes the requests in hand.
    """

    request_queue_size = socket.SOMAXCONN
    timeout = _POLL_SECONDS  # of `handle_request`, so that its caller notices a signal

    def __init__(
        self,
        address: Path | int,
        responder: Responder,
        max_bytes: int,
        seconds: float,
        connections: int,
    ) -> None:
        self._responder, self._max_bytes, self._seconds = responder, max_bytes, seconds
        self._slots = threading.Semaphore(connections)
        self._pool = ThreadPoolExecutor(connections)
        self._hurried = False
        self._bound: Path | None = None
        if isinstance(address, Path):
            if not hasattr(socket, "AF_UNIX"):
                raise ValueError("This system has no Unix sockets. Give --port.")
            self.address_family = socket.AF_UNIX
        else:
            # On Windows, this option would let another program take the port.
            self.allow_reuse_address = hasattr(socket, "AF_UNIX")
        self._address = address
        try:
            super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        except OSError as problem:
            place = address if isinstance(address, Path) else f"port {address}"
            raise OSError(f"Cannot listen on {place}: {problem.strerror or problem}.") from None

    @property
    def place(self) -> str:
        """Where clients find the server."""
        return str(self._bound or "{}:{}".format(*self.socket.getsockname()))

    def server_bind(self) -> None:
        if isinstance(self._address, int):
            self.server_address = "127.0.0.1", self._address
            super().server_bind()
            return
        _remove_if_stale(self._address)
        self.socket.bind(str(self._address))
        self._bound = self._address
        self._bound.chmod(0o600)  # nobody can connect yet, as listening comes later

    def server_close(self) -> None:
        self._hurried = True
        if self._bound:
            self._bound.unlink(missing_ok=True)
        super().server_close()
        self._pool.shutdown()

    def process_request(self, request: socket.socket, client_address: object) -> None:  # type: ignore[override]
        if not self._slots.acquire(blocking=False):
            self._hurried = True
            self._slots.acquire()
            self._hurried = False
        self._pool.submit(self._serve, request)

    def _serve(self, client: socket.socket) -> None:
        try:
            with client, suppress(OSError, RefusalError):  # the client has gone, or does not read
                self._converse(client)
        except Exception:
            log.exception("A request has failed.")
        finally:
            self._slots.release()

    def _converse(self, client: socket.socket) -> None:
        try:
            receive = partial(self._in_time, client, time.monotonic(), lambda: client.recv(_CHUNK))
            response = self._responder.respond(read_request(receive, self._max_bytes))
        except RefusalError as refusal:
            log.warning("Refused a request. %s", refusal)
            response = refusal.response
        start, unsent = time.monotonic(), memoryview(response)
        while unsent:
            unsent = unsent[self._in_time(client, start, partial(client.send, unsent)) :]
        client.shutdown(socket.SHUT_WR)
        # Closing with input unread would reset the connection, and could lose the response.
        client.settimeout(_POLL_SECONDS)
        deadline = time.monotonic() + _HURRIED_SECONDS
        while time.monotonic() < deadline and client.recv(_CHUNK):
            pass

    def _in_time(self, client: socket.socket, start: float, transfer: Callable[[], T]) -> T:
        """Receive or send. A late client fails only if it makes us wait: the delay may be ours."""
        while True:
            allowed = min(self._seconds, _HURRIED_SECONDS) if self._hurried else self._seconds
            late = time.monotonic() - start > allowed
            client.settimeout(0 if late else _POLL_SECONDS)
            with suppress(TimeoutError, BlockingIOError):
                return transfer()
            if late:
                raise RefusalError(Status.EX_TIMEOUT, f"The request took over {allowed:g} s.")


def _remove_if_stale(path: Path) -> None:
    """Remove the socket that a killed server has left, and nothing else."""
    if not path.exists():
        return
    if not path.is_socket():
        raise OSError("it exists, and is no socket")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(_HURRIED_SECONDS)
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            path.unlink()
        else:
            raise OSError("another server is listening there")
