"""Messages as the filter judges them."""

from collections.abc import Sequence

import numpy as np

from likeliest._numerics.arrays import Floats, Integers
from likeliest.decisions.calibration import PlattScaling
from likeliest.spam.fields import SCORING, document_terms
from likeliest.spam.mailboxes import Message
from likeliest.spam.mime import Original, read_content, unwrap
from likeliest.text.bags import Counts


class Reading:
    """The content of each message, and after those the wrappers that other filters put on any."""

    def __init__(self, batch: Sequence[Message], store_format: int) -> None:
        self._wrapped: list[int] = []
        self.scoring = SCORING
        if store_format == 1:
            from likeliest.spam import format_1

            self.scoring = format_1.SCORING
            self.contents = [format_1.read_content(format_1.canonicalize(m.raw)) for m in batch]
        else:
            given = [Original.of(message.raw) for message in batch]
            inner = [unwrap(each, forwarded=False)[0] for each in given]
            self._wrapped = [row for row, each in enumerate(given) if each is not inner[row]]
            inner += [given[row] for row in self._wrapped]
            self.contents = [read_content(each.canonical) for each in inner]
        self.terms = document_terms(self.contents)

    def judge(self, counts: Counts, scale: PlattScaling) -> tuple[Floats, Integers]:
        """The log-odds of spam for each message, and which of the contents gave them."""
        log_odds = scale.logits(self.scoring.scores(self.terms, counts))[:, 1]
        deciding = np.arange(len(log_odds) - len(self._wrapped))
        for wrapper, row in enumerate(self._wrapped, len(deciding)):
            # Anyone can forge a wrapper, so it counts if it is itself the more like spam.
            if log_odds[wrapper] > max(log_odds[row], 0):
                deciding[row] = wrapper
        return log_odds[deciding], deciding
