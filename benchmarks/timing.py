"""Time our call beside a peer's, in one run, after their answers have been compared."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

SLACK = 0.2e-3  # seconds by which a call on small input may be slower than its peer's
ONE_READ = "one read"  # the yardstick where no peer does the job


@dataclass(frozen=True)
class Race:
    """One row of a speed table, or with a `column` one cell of a grid.

    `must` is the least ratio of the peer's time to ours.
    """

    work: str
    peer_name: str
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    agree: Callable[[Any, Any], bool]
    must: float = 1
    column: str = ""
    small: bool = False  # whether the input is small enough for the slack

    def run(self) -> tuple[float, float]:
        """Our best time and the peer's. They take turns, so that a noisy spell hits both."""
        turns, seconds = (2, 0.08) if self.column else (3, 0.7)
        ours = peer = math.inf
        for turn in range(turns):
            our_answer, ours = _best(self.ours, seconds, ours)
            if not turn or peer < 40 * seconds:
                peer_answer, peer = _best(self.peer, seconds, peer)
        if not self.agree(our_answer, peer_answer):
            raise SystemExit(f"{self.name}: our answer differs from that of {self.peer_name}.")
        return ours, peer

    @property
    def name(self) -> str:
        return f"{self.work}: {self.column}" if self.column else self.work

    def missed(self, ours: float, peer: float) -> bool:
        slack = SLACK if self.small else 0
        return self.peer_name != ONE_READ and ours > peer / self.must + slack


def _best(call: Callable[[], Any], seconds: float, best: float) -> tuple[Any, float]:
    deadline = time.perf_counter() + seconds
    while True:
        start = time.perf_counter()
        answer = call()
        best = min(best, (end := time.perf_counter()) - start)
        if end > deadline:
            return answer, best
