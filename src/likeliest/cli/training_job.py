"""What `train` and `evaluate` share: from a file's columns to a classifier."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from likeliest._data.sources import Source, as_source
from likeliest._numerics.arrays import Floats
from likeliest.classify.config import JointConfig, NaiveConfig
from likeliest.classify.model import Model
from likeliest.classify.training import train
from likeliest.cli.options import class_priors
from likeliest.cli.output import with_progress
from likeliest.errors import unknown
from likeliest.io.models import Estimator
from likeliest.io.spool import Pieces, spooled
from likeliest.io.tables import CellKind, TableFile
from likeliest.wording import counted

_PLAIN = {"smoothing": 0, "calibrate": False}
_ADD_ONE = {"smoothing": 1, "calibrate": False}
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "auto": ("BayesClassifier", {}),
    "naive": ("NaiveBayes", {}),
    "gaussian": ("NaiveBayes", {"families": "normal"} | _PLAIN),
    "qda": ("BayesClassifier", {"density": "multivariate_normal"} | _PLAIN),
    "lda": ("BayesClassifier", {"density": "multivariate_normal", "covariance": "shared"} | _PLAIN),
    "categorical": ("NaiveBayes", {"families": "categorical"} | _ADD_ONE),
    "multinomial": ("NaiveBayes", {"families": "multinomial"} | _ADD_ONE),
    "bernoulli": ("NaiveBayes", {"families": "bernoulli"} | _ADD_ONE),
}


@dataclass(frozen=True)
class TrainingJob:
    """The columns to learn from, and the model to learn."""

    table: TableFile
    columns: dict[str, tuple[str, CellKind]]
    target: str
    weights: str | None
    texts: list[str]
    model: str
    priors: dict[str, float] | None

    @classmethod
    def of(
        cls,
        table: TableFile,
        target: str,
        model: str,
        weights: str | None,
        texts: list[str] | None,
        priors: list[str] | None,
        ignore: list[str] | None,
        categorical: list[str] | None,
        numeric: list[str] | None,
    ) -> "TrainingJob":
        """Every other column is a feature, except identifiers and free text."""
        if model not in MODELS:
            raise unknown("model", model, MODELS)
        target = table.find(target)
        if weights:
            weights = table.find(weights)
        texts = list(dict.fromkeys(map(table.find, texts or ())))
        left_out = {target, weights, *map(table.find, ignore or ())}
        labels = set(map(table.find, categorical or ()))
        numbers = set(map(table.find, numeric or ()))

        features: dict[str, CellKind] = {}
        if texts and (labels or numbers or left_out.intersection(texts)):
            raise ValueError(
                "With --text only its columns are learnt from. They cannot be the target or be "
                "ignored, and --categorical and --numeric do not apply."
            )
        if both := labels & numbers:
            raise ValueError(f"Column {min(both)!r} cannot be both --categorical and --numeric.")
        if not texts:
            names = [name for name in table.names if name not in left_out]
            features, texts = _features(table, names, labels, numbers, model == "categorical")
        if texts and (weights or priors or model not in ("auto", "multinomial", "bernoulli")):
            raise ValueError(
                "Text takes --model auto, multinomial or bernoulli, and no --weights or --prior."
            )
        if not features and not texts:
            raise ValueError(f"{table.path} has no columns to learn from.")

        kinds: dict[str, CellKind] = dict.fromkeys(texts, "text") if texts else features
        kinds[target] = "label"
        if weights:
            kinds[weights] = "number"
        columns = {name: (name, kind) for name, kind in kinds.items()}
        return cls(table, columns, target, weights, texts, model, class_priors(priors) or None)

    @contextmanager
    def rows(self, scheduler: str | None) -> Iterator[Source]:
        """The rows that have a class."""
        unlabeled = 0
        # The library would look into text and decide again what it holds.
        categories = {
            name: pl.Categorical()
            for name, (_, kind) in self.columns.items()
            if kind == "label" and name != self.target
        }

        def labelled(batch: pl.DataFrame) -> pl.DataFrame:
            nonlocal unlabeled
            batch = batch.cast(categories) if categories else batch  # type: ignore[arg-type]
            labels = batch[self.target]
            unlabeled += labels.null_count()
            return batch.filter(labels.is_not_null()) if labels.has_nulls() else batch

        batches = with_progress(self.table.batches(self.columns), "Reading")
        with spooled(map(labelled, batches), scheduler) as source:
            if unlabeled:
                self.table.say(f"Left out {counted(unlabeled, 'row')} with no {self.target!r}.")
            yield source

    def classes(self, rows: Source) -> list[str]:
        """The classes, if the target is fit to be one."""
        target = self.target

        def labels_of(chunk: pl.DataFrame, _: int) -> _Labels:
            return _Labels(chunk[target].unique().head(_Labels.MOST))

        found = rows.only([target]).total(labels_of)
        fractions = sum("." in label or "," in label for label in found)
        measured = self.table.holds_numbers(target) and fractions > 20
        countless = len(found) >= _Labels.MOST
        if len(found) < 2:
            why = "a classifier needs at least two"
        elif measured or len(found) > max(20, rows.rows / 2) or countless:
            why = "it looks like a measurement or an identifier"
        else:
            return sorted(found)
        count = "over 10,000" if countless else f"{len(found):,}"
        raise ValueError(f"The number of classes in column {target!r} is {count}: {why}.")

    def learn(self, rows: Any, classes: list[str]) -> Estimator:
        """The classifier of a source or a frame."""
        if not self.texts:
            kind, settings = MODELS[self.model]
            settings = settings | {"priors": self.priors}
            plan = (NaiveConfig if kind == "NaiveBayes" else JointConfig)(**settings)
            model = train(plan, rows, self.target, self.weights)
            numbers = [name for name in model.schema.names if self.columns[name][1] == "number"]
            model = model.with_units({name: self.table.unit(name) or "" for name in numbers})
            return Estimator(kind, settings, {"model_": model})
        from likeliest.text.estimator import TextClassifier

        learner = TextClassifier(self.model.replace("auto", "evidence"))
        source = as_source(rows)
        chunks = source.chunks() if isinstance(source, Pieces) else [source.head()]
        for chunk in chunks:
            learner.partial_fit(_joined(chunk[self.texts]), chunk[self.target].to_numpy(), classes)
        text = self.texts if len(self.texts) > 1 else self.texts[0]
        return Estimator("TextClassifier", learner.get_params(), {"model_": learner.model_}, text)


def posterior(classifier: Estimator, rows: pl.DataFrame, first_row: int = 0) -> Floats:
    """Class probabilities of a clean batch."""
    if texts := text_columns(classifier):
        return np.asarray(classifier.built().predict_proba(_joined(rows[texts])))
    model: Model = classifier.state["model_"]
    return model.posterior(model.schema.read(rows, first_row))


def text_columns(classifier: Estimator) -> list[str]:
    """The columns that a text classifier reads, if it knows them."""
    text = classifier.text_column
    return [text] if isinstance(text, str) else text or []


def _joined(texts: pl.DataFrame) -> pl.Series:
    """Each row's cells as one text."""
    cells = pl.all().cast(pl.String)
    return texts.select(pl.concat_str(cells, separator="\n", ignore_nulls=True)).to_series()


def _features(
    table: TableFile, names: list[str], labels: set[str], numbers: set[str], all_labels: bool
) -> tuple[dict[str, CellKind], list[str]]:
    """The kind of each column that is fit to learn from, or failing any those of free text.

    `labels` and `numbers` are the columns whose kind the user has given.
    """
    features: dict[str, CellKind] = {}
    prose, unfit = [], {}
    for name in names:
        if name in labels:
            features[name] = "label"
        elif table.is_nested(name):
            unfit[name] = "holds lists, records or bytes"
        elif (kind := table.kind(name)) in ("date", "duration"):
            features[name] = kind
        elif name in numbers:
            features[name] = "number"
        elif table.holds_prose(name):
            prose.append(name)
            unfit[name] = "is free text; --text classifies it, and --categorical keeps it"
        elif table.holds_identifiers(name):
            flag = "--numeric" if table.holds_numbers(name) else "--categorical"
            unfit[name] = f"looks like an identifier; {flag} keeps it"
        else:
            measured = table.holds_numbers(name) and not table.holds_codes(name)
            features[name] = "number" if measured and not all_labels else "label"

    texts = [] if features else prose
    for name, why in unfit.items():
        if name in texts:
            table.say(f"Classifying the text in column {name!r}.")
        else:
            table.say(f"Left out column {name!r}: it {why}.")
    return features, texts


class _Labels(frozenset[str]):
    """Distinct labels that add over chunks, and stop growing once they are too many."""

    MOST = 10_001

    def __add__(self, other: "_Labels") -> "_Labels":
        return self if len(self) >= self.MOST else _Labels(self | other)
