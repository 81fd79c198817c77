"""What `predict` adds about a table's rows: the reasons for each, and whether they are strange."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from likeliest._data.features import Features
from likeliest._numerics.arrays import Floats, Integers
from likeliest._progress import tracked
from likeliest.classify.model import Model
from likeliest.classify.typicality import Typicality
from likeliest.decisions.loss import Decisions, Loss

if TYPE_CHECKING:
    from likeliest.text.models import TextModel

_STRANGE = 0.01  # typicality
_FAR_TOO_MANY = 5  # times the expected number, which is itself known only roughly
_BLAMED_ROWS = 2000  # of a batch
_MOST_NAMED = 5


def reasons(
    model: Any,
    rows: Features | list[str],
    names: list[str],
    proba: Floats,
    loss: Loss | None,
    most: int,
) -> dict[str, pl.Series]:
    """The columns or words that speak most for each row's class, or for that behind its action."""
    classes = model.classes.tolist()
    if len(classes) < 2:
        raise ValueError("--reasons needs a model of two classes or more.")
    ranked = np.argsort(-proba, axis=1, kind="stable")
    of, against = ranked[:, 0], ranked[:, 1]
    if loss is not None and len(loss.actions) > 1:
        savings = _savings(loss, loss.decide(proba, classes), classes) * proba
        conflict = (savings.max(axis=1) > 0) & (savings.min(axis=1) < 0)
        of = np.where(conflict, savings.argmax(axis=1), of)
        against = np.where(conflict, savings.argmin(axis=1), against)
    if isinstance(rows, Features):
        found = _columns(model, rows, names, of, against, most)
    else:
        found = _words(model, rows, of, against, most)
    by_rank = {f"reason_{rank}": each for rank, each in enumerate(found, 1)}
    return {"reasons_for": pl.Series(classes).gather(of), **by_rank}


def _columns(
    model: Model, features: Features, names: list[str], of: Integers, against: Integers, most: int
) -> Iterator[pl.Series]:
    from likeliest.classify.explanation import shares_by_block

    shares = np.concatenate(list(shares_by_block(model, features, of, against)))[:, 1:-1]
    named = pl.Series([*names, None], dtype=pl.String)
    for places in np.argsort(-shares, axis=1, kind="stable").T[:most]:
        speaks_for = shares[np.arange(len(shares)), places] > 1e-9
        yield named.gather(np.where(speaks_for, places, len(names)))


def _words(
    model: "TextModel", texts: list[str], of: Integers, against: Integers, most: int
) -> Iterator[pl.Series]:
    rows = tracked(list(zip(texts, of, against, strict=True)), "texts")
    words = [
        [it.token for it in model.top_tokens(text, None, *pair) if it.weight > 0]
        for text, *pair in rows
    ]
    ranked = pl.Series(words, dtype=pl.List(pl.String))
    return (ranked.list.get(rank, null_on_oob=True) for rank in range(most))


def _savings(loss: Loss, decided: Decisions, classes: list[Any]) -> Floats:
    """What each row's action saves over the next best if its class is known, as [row, class]."""
    count = len(decided.risks)
    actions = np.argsort(decided.risks, axis=1, kind="stable")[:, :2]
    certain = (np.broadcast_to(each, (count, len(classes))) for each in np.eye(len(classes)))
    losses = [np.take_along_axis(loss.risks(each, classes), actions, 1) for each in certain]
    return np.diff(losses)[..., 0].T


class StrangeRows:
    """Gives typicalities, and counts the rows that have a low one."""

    def __init__(self, typicality: Typicality, names: list[str]) -> None:
        self.typicality, self.names = typicality, names
        # A small training table cannot show that anything is as rare as 1 in 100.
        self.level = max(_STRANGE, 2 * typicality.ranks.shares[-1])
        self.rows = self.strange = 0
        self.blame = np.zeros(len(names))

    def column(self, features: Features) -> dict[str, pl.Series]:
        """That of one batch."""
        found = self.typicality(features)
        strange = np.flatnonzero(found <= self.level)
        self.rows += len(found)
        self.strange += len(strange)
        if len(some := strange[:: 1 + len(strange) // _BLAMED_ROWS]):
            self.blame += self.typicality.blame(features.cut(some)) * (len(strange) / len(some))
        return {"typicality": pl.Series(found)}

    def warning(self) -> str | None:
        """What to say of all the batches, if anything."""
        expected = self.level * self.rows
        if self.strange < 2 + _FAR_TOO_MANY * expected:
            return None
        order = np.argsort(-self.blame, kind="stable")[:_MOST_NAMED]
        named = order[self.blame[order] >= self.blame.max() / 5]
        columns = ", ".join(
            f"{self.names[i]!r} (in {self.blame[i] / self.strange:.0%})" for i in named
        )
        return (
            f"{self.strange:,} of {self.rows:,} rows are unlike the training rows, where about "
            f"{self.level:.0%} would be, so their probabilities may be wrong. What makes them "
            f"strange: {columns}. Check units and labels there, or train on rows like these."
        )
