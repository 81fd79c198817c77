"""What `train` and `evaluate` share: from a file's columns to a classifier."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from likeliest.classify.model import Model
from likeliest.classify.plans import JointPlan, NaivePlan
from likeliest.classify.training import train
from likeliest.cli.options import number, pairs
from likeliest.cli.output import with_progress
from likeliest.errors import unknown
from likeliest.files.models import Estimator
from likeliest.files.reader import CellKind, TableFile
from likeliest.files.spool import Pieces, spooled
from likeliest.numerics.arrays import Floats
from likeliest.tables.sources import Source, as_source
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
class Course:
    """The columns to learn from, and the model to learn."""

    table: TableFile
    columns: dict[str, tuple[str, CellKind]]
    target: str
    weights: str | None
    text: str | None
    model: str
    priors: dict[str, float] | None

    @classmethod
    def of(
        cls,
        table: TableFile,
        target: str,
        model: str,
        weights: str | None,
        text: str | None,
        priors: list[str] | None,
        ignore: list[str] | None,
        categorical: list[str] | None,
        numeric: list[str] | None,
    ) -> "Course":
        """Every other column is a feature, except identifiers and free text."""
        if model not in MODELS:
            raise unknown("model", model, MODELS)
        target = table.find(target)
        weights = weights and table.find(weights)
        text = text and table.find(text)
        left_out, labels, numbers = (
            {*map(table.find, names or ())} for names in (ignore, categorical, numeric)
        )
        features: dict[str, CellKind] = {}
        prose, notes = [], {}
        for name in (
            each for each in table.names if each not in {target, weights, *left_out} and not text
        ):
            if name in labels | numbers:
                features[name] = "label" if name in labels else "number"
            elif table.holds_dates(name):
                features[name] = "number"
            elif table.holds_local_dates(name):
                notes[name] = (
                    "holds dates whose day and month could be swapped; write them like 2024-01-31"
                )
            elif table.holds_prose(name):
                prose.append(name)
                notes[name] = "is free text; --text classifies it, and --categorical keeps it"
            elif table.holds_identifiers(name):
                notes[name] = (
                    "looks like an identifier; "
                    f"{'--numeric' if table.holds_numbers(name) else '--categorical'} keeps it"
                )
            else:
                measured = table.holds_numbers(name) and not table.holds_codes(name)
                features[name] = "number" if measured and model != "categorical" else "label"
        if not features and len(prose) == 1:
            text = prose[0]
        for name, why in notes.items():
            table.say(
                f"Classifying the text in column {name!r}."
                if name == text
                else f"Left out column {name!r}: it {why}."
            )
        if text and (weights or priors or model not in ("auto", "multinomial", "bernoulli")):
            raise ValueError(
                "Text takes --model auto, multinomial or bernoulli, and no --weights or --prior."
            )
        if not features and not text:
            raise ValueError(f"{table.path} has no columns to learn from.")
        kinds: dict[str, CellKind] = {text: "text"} if text else features
        kinds |= {target: "label"} | ({weights: "number"} if weights else {})  # type: ignore[arg-type]
        shares = {
            name: number(value, "--prior") for name, value in pairs(priors, "--prior").items()
        }
        return cls(
            table,
            {name: (name, kind) for name, kind in kinds.items()},
            target,
            weights,
            text,
            model,
            shares or None,
        )

    @contextmanager
    def rows(self, scheduler: str | None) -> Iterator[Source]:
        """The rows that have a class."""
        unlabelled = 0

        def labelled(batch: pl.DataFrame) -> pl.DataFrame:
            nonlocal unlabelled
            unlabelled += batch[self.target].null_count()
            return (
                batch.filter(batch[self.target].is_not_null())
                if batch[self.target].has_nulls()
                else batch
            )

        with spooled(
            map(labelled, with_progress(self.table.batches(self.columns), "Reading")), scheduler
        ) as source:
            if unlabelled:
                self.table.say(f"Left out {counted(unlabelled, 'row')} with no {self.target!r}.")
            yield source

    def classes(self, rows: Source) -> list[str]:
        """The classes, if the target is fit to be one."""
        target = self.target
        found = rows.only([target]).total(
            lambda chunk, _: _Labels(chunk[target].unique().head(_Labels.MOST))
        )
        measured = (
            self.table.holds_numbers(target)
            and sum("." in label or "," in label for label in found) > 20
        )
        if (
            len(found) < 2
            or measured
            or len(found) > max(20, rows.rows / 2)
            or len(found) >= _Labels.MOST
        ):
            why = (
                "a classifier needs at least two"
                if len(found) < 2
                else "it looks like a measurement or an identifier"
            )
            count = "over 10,000" if len(found) >= _Labels.MOST else f"{len(found):,}"
            raise ValueError(f"The number of classes in column {target!r} is {count}: {why}.")
        return sorted(found)

    def learn(self, rows: Any, classes: list[str]) -> Estimator:
        """The classifier of a source or a frame."""
        if self.text is None:
            kind, settings = MODELS[self.model]
            settings = settings | {"priors": self.priors}
            plan = (NaivePlan if kind == "NaiveBayes" else JointPlan)(**settings)
            return Estimator(
                kind, settings, {"model_": train(plan, rows, self.target, self.weights)}
            )
        from likeliest.estimators.text import TextClassifier

        learner = TextClassifier(self.model.replace("auto", "evidence"))
        text = self.text
        source = as_source(rows)
        for chunk in source.chunks() if isinstance(source, Pieces) else [source.head()]:
            learner.partial_fit(chunk[text].cast(pl.String), chunk[self.target].to_numpy(), classes)
        return Estimator("TextClassifier", learner.get_params(), {"model_": learner.model_}, text)


def posterior(classifier: Estimator, rows: pl.DataFrame, first_row: int = 0) -> Floats:
    """Class probabilities of a clean batch."""
    if classifier.text_column is not None:
        texts = rows[classifier.text_column].cast(pl.String)
        return np.asarray(classifier.built().predict_proba(texts))
    model: Model = classifier.state["model_"]
    return model.posterior(model.schema.read(rows, first_row))


class _Labels(frozenset[str]):
    MOST = 10_001

    def __add__(self, other: "_Labels") -> "_Labels":
        return self if len(self) >= self.MOST else _Labels(self | other)
