"""Cross-validation of any classifier, with folds at random, by group or in order of time."""

import copy
import inspect
import re
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from likeliest._data.binding import bind, names_in, per_row, read_weights, resolve
from likeliest._data.columns import as_array, as_frame, factorize, positions
from likeliest._numerics.arrays import Floats, Integers, Mask, ones_unless, rows_at
from likeliest._progress import tracked
from likeliest.decisions.evaluation import Evaluation
from likeliest.decisions.folds import (
    forward_folds,
    group_codes,
    recur_by_chance,
    stratified_fold_weights,
)
from likeliest.decisions.loss import Capacity, Loss, as_loss

_MOST_FOLDS_TIMES_ROWS = 25_000_000


class Classifier(Protocol):
    """What is needed of a classifier. Those of scikit-learn have it."""

    def fit(self, X: Any, y: Any) -> Any: ...
    def predict_proba(self, X: Any) -> Any: ...
    @property
    def classes_(self) -> NDArray[Any]: ...


def cross_validate(
    estimator: Classifier,
    X: Any,
    y: ArrayLike | str,
    loss: Loss | None = None,
    *,
    folds: int = 5,
    groups: ArrayLike | str | None = None,
    time: ArrayLike | str | None = None,
    sample_weight: ArrayLike | str | None = None,
    capacity: Capacity | None = None,
    seed: int = 0,
) -> Evaluation:
    """Predict each row with a copy of a classifier that has not learned it, and score the results.

    Parameters
    ----------
    estimator : classifier
        Ours, or any of scikit-learn's with `predict_proba`. If it has `priors`, the figures are
        taken at those class shares.
    X : data frame, array, sparse matrix or texts
        What the classifier takes. A lazy table is collected.
    y : array-like or str
        The classes. This and the other per-row arguments may name a column of `X`, which is then
        no feature, unless it is the time.
    loss : Loss, optional
        It may name columns of `X`. By default it is that of a `MinimumRisk`, or else 1 a mistake.
    folds : int, default 5
        Rows go to folds at random, with each fold getting its share of each class.
    groups : array-like or str, optional
        Rows with the same label, such as a patient's, share a fold. The labels are passed on to a
        `fit` that takes `groups`.
    time : array-like or str, optional
        Numbers or dates. The rows are cut into `folds + 1` periods, and each after the first is
        predicted from all that came before.
    sample_weight : array-like or str, optional
        How many times each row occurred.
    capacity : dict, optional
        The most rows of `X` that may get each of some actions. With `time`, the rows that are
        predicted get their share of it.
    seed : int, default 0
        The seed of the folds.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from likeliest import NaiveBayes
    >>> X, y = [[1.0], [2.0], [3.0], [7.0], [8.0], [9.0]] * 3, list("aaabbb") * 3
    >>> cross_validate(NaiveBayes("normal", calibrate=False), X, y, folds=3).figures()["error"]
    0.0
    """
    if groups is not None and time is not None:
        raise ValueError("Give groups or time, not both: each says how to make the folds.")
    given = {"labels": y, "weights": sample_weight, "groups": groups, "times": time}
    source, bound = bind(X, given)
    table = source.collected()
    y, weights, group_labels, times = (resolve(each, table, 0) for each in bound.values())
    features = table
    if used := names_in(bound["labels"], bound["weights"], bound["groups"]):
        features = as_frame(table).drop(used).to_native()

    size = table.shape[0] if hasattr(table, "shape") else len(table)
    classes, codes = factorize(y)
    if per_row(codes, size, "labels").min(initial=0) < 0:
        raise ValueError(f"The label of row {codes.argmin() + 1} is missing. Leave the row out.")
    if not 2 <= folds <= (most := max(_MOST_FOLDS_TIMES_ROWS // max(size, 1), 10)):
        raise ValueError(
            f"With {size:,} rows, the folds can be at most {most:,} and at least 2, not {folds:,}."
        )
    counts = ones_unless(read_weights(weights, table, 0, size), size)
    if np.count_nonzero(np.bincount(codes, counts)) < 2:
        raise ValueError(
            "Cross-validation needs rows of two or more classes, with weights above 0."
        )
    clusters = None if groups is None else per_row(group_codes(group_labels), size, "groups")
    if loss is None and hasattr(estimator, "decide"):
        loss = getattr(estimator, "loss", None)
    loss = as_loss(loss, classes).for_rows(table)
    _ = loss.matrix(classes, size)  # so that a wrong loss is refused before any work

    splits: Iterable[tuple[Floats, Floats]]
    if time is not None:
        splits = forward_folds(per_row(_time_codes(times), size, "times"), counts, folds)
    else:
        divisible = _divisible(features, codes, counts)
        shares = stratified_fold_weights(codes, counts, divisible, folds, seed, clusters)
        splits = ((counts - share, share) for share in shares)

    def predictions() -> Iterator[tuple[Floats, Integers, Floats]]:
        for learned, held in tracked(splits, "folds"):
            train, test = np.flatnonzero(learned > 0), np.flatnonzero(held)
            if len(test) and len(np.unique(codes[train])) > 1:
                settings = {} if weights is None else {"sample_weight": learned[train]}
                if clusters is not None and _takes_groups(estimator):
                    settings["groups"] = clusters[train]
                fitted = _unfitted(estimator)
                fitted.fit(_rows(features, train), classes[codes[train]], **settings)
                proba = np.zeros((len(test), len(classes)))
                columns = positions(fitted.classes_, classes)[:-1]
                proba[:, columns] = fitted.predict_proba(_rows(features, test))
                yield proba, test, held[test]
            elif len(test) and time is None:
                raise ValueError(
                    "The rows outside some fold hold fewer than two classes, so nothing can be "
                    "learned from them. Each class needs rows in several groups or folds."
                )

    if not (found := list(predictions())):
        raise ValueError(
            "No rows can be predicted: no period comes after rows of two or more classes."
        )
    proba, rows, held = (np.concatenate(each) for each in zip(*found, strict=True))
    order = np.argsort(rows, kind="stable")
    proba, rows, held = proba[order], rows[order], held[order]
    priors = getattr(getattr(estimator, "estimator", estimator), "priors", None)
    if time is not None:
        capacity = share_of(capacity, held.sum() / counts.sum())
    scored = proba, codes[rows], classes, loss._at(rows, size), rows, held
    return Evaluation(*scored, priors, rows_at(clusters, rows), capacity)._checked()


def share_of(capacity: Capacity | None, share: float) -> Capacity | None:
    """The caps for a share of the rows, rounded up."""
    if not capacity:
        return None
    return {name: np.ceil(cap * share - 1e-6) + 0.0 for name, cap in capacity.items()}


def _time_codes(times: Any) -> Integers:
    labels, codes = factorize(times)
    if codes.min(initial=0) < 0:
        raise ValueError(f"Row {codes.argmin() + 1} has no time. Fill it in, or leave the row out.")
    texts = [label for label in labels.tolist() if isinstance(label, str)]
    forms = {re.sub(r"\d", "0", text) for text in texts}
    if len(forms) > 1 or not all(form.startswith("0000") for form in forms):
        raise ValueError(
            f"The times are text, such as {texts[0]!r}, whose order is unclear. Give numbers, "
            "dates, or text of one form that starts with the year."
        )
    return codes


def _divisible(features: Any, codes: Integers, counts: Floats) -> Mask:
    """The rows whose weight stands for separate cases, which may go to different folds."""
    if counts.max(initial=0) < 2 or hasattr(features, "tocsr"):
        return np.zeros(len(counts), bool)
    frame = as_frame(features)
    if frame is None:
        columns = list(as_array(features).reshape(len(counts), -1).T)
    else:
        columns = [frame.get_column(name).to_native() for name in frame.columns]
    return recur_by_chance(np.array([codes, *(factorize(it)[1] + 1 for it in columns)]), counts)


def _rows(table: Any, rows: Integers) -> Any:
    if isinstance(table, list | tuple):
        return [table[row] for row in rows.tolist()]
    if hasattr(table, "tocsr"):
        return table.tocsr()[rows]
    by_index = isinstance(table, np.ndarray) or not hasattr(table, "take")
    return table[rows] if by_index else table.take(rows)


def _unfitted(estimator: Any) -> Any:
    """A copy, by scikit-learn's protocol where there is one. The commands do not import it."""
    clone = getattr(estimator, "__sklearn_clone__", None)
    return clone() if clone else copy.copy(estimator)


def _takes_groups(estimator: Any) -> bool:
    parameters = inspect.signature(estimator.fit).parameters
    passes_on = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    inner = getattr(estimator, "estimator", None) if passes_on else None
    return "groups" in parameters or (inner is not None and _takes_groups(inner))
