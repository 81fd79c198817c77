"""Time our call beside a peer's, in one run, after their answers have been compared."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Race:
    """One row of the speed table. `must` is the least ratio of the peer's time to ours."""

    work: str
    peer_name: str
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    agree: Callable[[Any, Any], bool]
    must: float

    def run(self, seconds: float = 2.0) -> tuple[float, float]:
        """Our best time and the peer's, each from repeats that last about `seconds`."""
        our_answer, our_time = _best(self.ours, seconds)
        peer_answer, peer_time = _best(self.peer, seconds)
        if not self.agree(our_answer, peer_answer):
            raise SystemExit(f"{self.work}: our answer differs from that of {self.peer_name}.")
        return our_time, peer_time


def _best(call: Callable[[], Any], seconds: float) -> tuple[Any, float]:
    best, runs, deadline = math.inf, 0, time.perf_counter() + seconds
    while runs < 2 or time.perf_counter() < deadline:
        start = time.perf_counter()
        answer = call()
        best = min(best, time.perf_counter() - start)
        runs += 1
    return answer, best
