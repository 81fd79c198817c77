"""The two ways of `likeliest evaluate`: cross-validating a job, and testing a saved classifier."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from likeliest._numerics.arrays import Floats
from likeliest._progress import progress
from likeliest.cli.amounts import LINE, amount_columns, loss_of_rows
from likeliest.cli.options import capacities
from likeliest.cli.output import with_progress
from likeliest.cli.saved_classifier import SavedClassifier
from likeliest.cli.terminal import say
from likeliest.cli.training_checks import FOLDS
from likeliest.cli.training_job import TrainingJob
from likeliest.decisions.evaluation import Evaluation, evaluate
from likeliest.decisions.loss import Loss
from likeliest.decisions.validation import cross_validate, share_of
from likeliest.io.losses import LossFile
from likeliest.io.tables import CellKind, TableFile
from likeliest.wording import counted

_MOST_ROWS, _MOST_CELLS = 500_000, 10_000_000
_TIME, _CLASS, _WEIGHT, _GROUP = "\x00time", "\x00class", "\x00weight", "\x00group"


@dataclass(frozen=True)
class Validation:
    """An evaluation, and what its report says of the columns."""

    found: Evaluation
    missing: dict[str, int]  # cells, for each feature
    importance: Callable[[], dict[str, float]]  # which may take one more fit


def cross_validated(
    job: TrainingJob,
    folds: int,
    time: str | None,
    losses: LossFile | None,
    capacity: list[str] | None,
    keep_rare_classes: bool,
    seed: int,
) -> Validation:
    """The evaluation of a job, on a sample of its rows if they are very many."""
    table = job.table
    extra = amount_columns(table, losses.mentions() if losses else [])
    if time:
        extra |= {_TIME: (time, table.kind(time)), LINE: (time, "line")}
    with job.rows(0 if keep_rare_classes else min(folds, FOLDS), None, extra) as (source, classes):
        width = max(len(job.features) + 1, len(classes))  # a row has a probability of each class
        rows = source.subsample(min(_MOST_CELLS // width, _MOST_ROWS), seed)
        if (share := len(rows) / source.rows) < 1:
            say(f"Evaluating on a random {len(rows):,} of the {source.rows:,} rows.")
    if time and rows[_TIME].has_nulls():
        raise ValueError(
            f"In line {rows[LINE].filter(rows[_TIME].is_null())[0]}, column {time!r} has no time. "
            "Fill it in, or leave the row out."
        )
    loss = loss_of_rows(losses.read(classes), table, rows) if losses else Loss.zero_one(classes)
    weights = rows[job.weights] if job.weights else None
    cases = len(rows) if weights is None else weights.sum()
    features = rows[list(job.features)]
    with progress("Cross-validating"):
        found = cross_validate(
            _Learner(job, classes, job.priors),
            features,
            rows[job.target],
            loss,
            folds=folds,
            groups=rows[job.group] if job.group else None,
            time=rows[_TIME] if time else None,
            sample_weight=weights,
            capacity=share_of(capacities(capacity, loss.actions, cases / share), share),
            seed=seed,
        )

    def importance() -> dict[str, float]:
        return SavedClassifier(job.learn(rows.drop(list(extra)), classes)).importance(features)

    return Validation(found, _missing(features), importance)


def tested(
    classifier: SavedClassifier,
    table: TableFile,
    target: str,
    weights: str | None,
    group: str | None,
    losses: LossFile | None,
    priors: dict[str, float] | None,
    capacity: list[str] | None,
) -> Validation:
    """The evaluation of a saved classifier on every row that has a class."""
    classes = classifier.classes
    loss = losses.read(classes) if losses else classifier.loss or Loss.zero_one(classes)
    features, labels = classifier.features(table, [it for it in (target, weights, group) if it])
    if table.find(target) in map(table.find, features):
        raise ValueError(
            f"Column {target!r} is a feature of the model, so it cannot be the target."
        )
    others: dict[str, tuple[str, CellKind]] = {_CLASS: (target, "label"), LINE: (target, "line")}
    others |= {_WEIGHT: (weights, "number")} if weights else {}
    others |= {_GROUP: (group, "label")} if group else {}
    others |= amount_columns(table, loss.columns)
    # A model of the library may have the class 1.0, which a file writes as 1.
    names = [f"{it:.15g}" if isinstance(it, float) else str(it) for it in classes]

    proba, kept, done, unusual = [], [], 0, classifier.strange_rows(features)
    first, missing = pl.DataFrame(), Counter[str]()
    batches = table.batches(features | others, labels | {_CLASS: names})
    for batch in with_progress(batches, "Predicting"):
        cells = classifier.read(batch[list(features)], done)
        proba.append(classifier.model.posterior(cells))
        if unusual:
            unusual.column(cells)
        kept.append(batch[list(others)])
        first = first if done else batch[list(features)]
        missing.update(_missing(batch[list(features)]))
        done += len(batch)
    if unusual and (warning := unusual.warning()):
        say(warning)
    rows = pl.concat(kept, how="vertical_relaxed")
    labeled = rows[_CLASS].is_not_null()
    if unlabeled := rows[_CLASS].null_count():
        say(f"Left out {counted(unlabeled, 'row')} with no {target!r}.")
    rows = rows.filter(labeled)
    if len(strange := rows.filter(~rows[_CLASS].is_in(names))):
        raise ValueError(
            f"In line {strange[LINE][0]} of column {target!r}, {strange[_CLASS][0]!r} is not among "
            f"the model's classes ({', '.join(names[:20])}). Correct it, or leave the row out."
        )
    cases = rows[_WEIGHT].sum() if weights else len(rows)
    found = evaluate(
        np.concatenate(proba)[labeled.to_numpy()],
        classifier.model.classes[rows[_CLASS].cast(pl.Enum(names)).to_physical().to_numpy()],
        classifier.model.classes,
        loss_of_rows(loss, table, rows),
        rows[_WEIGHT] if weights else None,
        priors=priors,
        groups=rows[_GROUP] if group else None,
        capacity=capacities(capacity, loss.actions, float(cases)),
    )
    return Validation(found, missing, lambda: classifier.importance(first))


def _missing(features: pl.DataFrame) -> dict[str, int]:
    return {column.name: column.null_count() for column in features}


@dataclass
class _Learner:
    """A job as `cross_validate` takes a classifier."""

    job: TrainingJob
    classes: list[str]
    priors: dict[str, float] | None

    def fit(self, X: pl.DataFrame, y: Any, sample_weight: Any = None, groups: Any = None) -> None:
        job = self.job
        roles = (job.target, y), (job.weights, sample_weight), (job.group, groups)
        rows = X.hstack([pl.Series(name, cells) for name, cells in roles if name])
        self._fitted = SavedClassifier(job.learn(rows, self.classes))

    def predict_proba(self, X: pl.DataFrame) -> Floats:
        return self._fitted.posterior(X)

    @property
    def classes_(self) -> NDArray[Any]:
        return np.asarray(self._fitted.model.classes)
