"""`predict --reasons`: the columns or words that speak most for each row's result."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from likeliest._data.features import Features
from likeliest._numerics.arrays import Floats, Integers
from likeliest._progress import tracked
from likeliest.classify.model import Model
from likeliest.decisions.loss import Decisions, Loss

if TYPE_CHECKING:
    from likeliest.text.models import TextModel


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
