"""What `train` and `evaluate` share: from a file's columns to a classifier."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from likeliest._data.binding import Named, read_weights
from likeliest._data.columns import factorize, positions
from likeliest._data.sources import Source, as_source
from likeliest.classify.config import JointConfig, NaiveConfig
from likeliest.classify.training import train
from likeliest.cli.amounts import LINE
from likeliest.cli.options import class_priors
from likeliest.cli.output import with_progress
from likeliest.cli.saved_classifier import joined_text
from likeliest.cli.training_checks import ClassCounts, refuse_group_codes
from likeliest.errors import unknown
from likeliest.io.models import Estimator
from likeliest.io.spool import chunks, spooled
from likeliest.io.tables import CellKind, TableFile
from likeliest.wording import counted

_TEXT_MODELS, _WEIGH_TEXT = ("auto", "multinomial", "bernoulli"), ("auto", "naive")
_CHECKED_ROWS, _CHECKED_CELLS = 50_000, 2_000_000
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
    features: dict[str, CellKind]
    target: str
    weights: str | None
    group: str | None
    only_text: bool
    declared: set[str]  # the features whose kind the user gave
    model: str
    priors: dict[str, float] | None

    @classmethod
    def of(
        cls,
        table: TableFile,
        target: str,
        *,
        model: str,
        weights: str | None,
        group: str | None,
        texts: list[str] | None,
        priors: list[str] | None,
        ignore: list[str] | None,
        categorical: list[str] | None,
        numeric: list[str] | None,
    ) -> "TrainingJob":
        """Every other column but identifiers is a feature. With `texts`, only named ones are."""
        if model not in MODELS:
            raise unknown("model", model, MODELS)
        target = table.find(target)
        weights, group = (table.find(name) if name else None for name in (weights, group))
        if len({target, weights, group} - {None}) < 1 + bool(weights) + bool(group):
            raise ValueError("--target, --weights and --group must be different columns.")
        texts = list(dict.fromkeys(map(table.find, texts or ())))
        left_out = {target, weights, group, *map(table.find, ignore or ())}
        labels = set(map(table.find, categorical or ()))
        numbers = set(map(table.find, numeric or ()))

        if left_out.intersection(texts):
            raise ValueError("With --text, its columns cannot be the target, or be ignored.")
        kinds = {"--categorical": labels, "--numeric": numbers, "--text": set(texts)}
        for one, other in combinations(kinds, 2):
            if both := kinds[one] & kinds[other]:
                raise ValueError(f"Column {min(both)!r} cannot be both {one} and {other}.")
        wanted = labels | numbers if texts else set(table.names)
        names = [name for name in table.names if name in wanted and name not in left_out]
        features = _features(table, names, labels, numbers, model)
        features |= dict.fromkeys(texts, "text")
        if not features:
            raise ValueError(f"{table.path} has no columns to learn from.")
        # The text classifier calibrates text by text, so groups need the classifier of tables.
        only_text = set(features.values()) == {"text"} and not (group and model == "auto")
        if only_text and model not in _TEXT_MODELS:
            raise ValueError("Text takes --model auto, multinomial or bernoulli.")
        if texts and not only_text and model not in _WEIGH_TEXT:
            raise ValueError("Text beside other columns takes --model auto or naive.")
        shares = class_priors(priors) or None
        return cls(
            table, features, target, weights, group, only_text, labels | numbers, model, shares
        )

    @contextmanager
    def rows(
        self,
        fewest: int,
        scheduler: str | None = None,
        extra: Mapping[str, tuple[str, CellKind]] | None = None,
    ) -> Iterator[tuple[Source, list[str]]]:
        """The rows that have a class, with any `extra` columns, and the classes.

        A class needs `fewest` rows.
        """
        roles: dict[str | None, CellKind] = {
            self.target: "label",
            self.weights: "number",
            self.group: "label",
        }
        columns = {name: (name, kind) for name, kind in (self.features | roles).items() if name}
        columns |= extra or {}
        # The library would look into text and decide again what it holds.
        labels = [name for name, kind in self.features.items() if kind == "label"]
        counts, unlabeled = ClassCounts(self.target, self.weights), 0

        def labeled(batch: pl.DataFrame) -> pl.DataFrame:
            nonlocal unlabeled
            if labels:
                batch = batch.cast(dict.fromkeys(labels, pl.Categorical()))
            if missing := batch[self.target].null_count():
                unlabeled += missing
                batch = batch.filter(batch[self.target].is_not_null())
            counts.add(batch)
            return batch[list(columns)]

        batches = self.table.batches({**columns, LINE: (self.target, "line")})
        with spooled(map(labeled, with_progress(batches, "Reading")), scheduler) as source:
            if unlabeled:
                self.table.say(f"Left out {counted(unlabeled, 'row')} with no {self.target!r}.")
            classes = counts.classes(self.table.holds_numbers(self.target), fewest)
            if not self.group:
                self._refuse_group_codes(source)
            yield source, classes

    def learn(self, rows: Source | pl.DataFrame, classes: list[str]) -> Estimator:
        """The classifier of rows that hold the job's columns and no others."""
        if self.only_text:
            return self._learn_text(as_source(rows), classes)
        kind, settings = MODELS[self.model]
        settings = settings | {"priors": self.priors}
        texts = [name for name, held in self.features.items() if held == "text"]
        config = (NaiveConfig if kind == "NaiveBayes" else JointConfig)(**settings, texts=texts)
        model = train(config, rows, self.target, self.weights, groups=self.group)
        numbers = [name for name, held in self.features.items() if held == "number"]
        model = model.with_units({name: self.table.unit(name) or "" for name in numbers})
        notation = {name: it for name, it in self.table.notation().items() if name in self.features}
        return Estimator(kind, settings, {"model_": model}, None, notation)

    def _learn_text(self, rows: Source, classes: list[str]) -> Estimator:
        from likeliest.text.models import METHODS

        method, texts = self.model.replace("auto", "evidence"), list(self.features)
        model = METHODS[method].empty(np.array(classes, object)).with_priors(self.priors)
        weights, done = Named(self.weights) if self.weights else None, 0
        for chunk in chunks(rows):
            labels, codes = factorize(chunk[self.target])
            each = read_weights(weights, chunk, done, len(chunk))
            codes = positions(labels, model.classes)[codes]
            model = model.updated(joined_text(chunk[texts]), codes, each)
            done += len(chunk)
        settings = {"method": method, "smoothing": "auto", "priors": self.priors}
        text = texts if len(texts) > 1 else texts[0]
        return Estimator("TextClassifier", settings, {"model_": model}, text)

    def _refuse_group_codes(self, rows: Source) -> None:
        names = [
            name
            for name, kind in self.features.items()
            if kind in ("label", "number") and name not in self.declared
        ]
        if names:
            size = min(_CHECKED_ROWS, _CHECKED_CELLS // len(names))
            refuse_group_codes(rows.only([*names, self.target]).subsample(size), self.target, names)


def _features(
    table: TableFile, names: list[str], labels: set[str], numbers: set[str], model: str
) -> dict[str, CellKind]:
    """The kind of each column that is fit to learn from.

    `labels` and `numbers` are the columns whose kind the user has given.
    """
    features: dict[str, CellKind] = {}
    prose = []
    for name in names:
        if name in labels:
            features[name] = "label"
        elif table.is_nested(name):
            table.say(f"Left out column {name!r}: it holds lists, records or bytes.")
        elif (kind := table.kind(name)) in ("date", "duration"):
            features[name] = kind
        elif name in numbers:
            features[name] = "number"
        elif table.holds_prose(name):
            prose.append(name)
        elif table.holds_identifiers(name):
            flag = "--numeric" if table.holds_numbers(name) else "--categorical"
            table.say(f"Left out column {name!r}: it looks like an identifier; {flag} keeps it.")
        else:
            measured = table.holds_numbers(name) and not table.holds_codes(name)
            features[name] = "number" if measured and model != "categorical" else "label"

    for name in prose:
        if not features:
            table.say(f"Classifying the text in column {name!r}.")
        elif model in _WEIGH_TEXT:
            table.say(f"Reading column {name!r} as free text; --ignore leaves it out.")
        else:
            table.say(f"Left out column {name!r}: it is free text, which --model auto would use.")
    return features | dict.fromkeys(prose if model in _WEIGH_TEXT or not features else (), "text")
