"""From settings and labeled rows to a model."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from likeliest._data.columns import factorize, union
from likeliest._data.features import Features, Schema
from likeliest._data.sources import as_source
from likeliest._data.tally import Tally
from likeliest._numerics.arrays import Floats
from likeliest._numerics.runner import TupleSum
from likeliest._progress import progress
from likeliest.classify import boosting
from likeliest.classify.calibration import SAMPLE_ROWS, calibrate
from likeliest.classify.config import DENSE_COLUMNS, ClassifierConfig
from likeliest.classify.identifiers import without_identifiers
from likeliest.classify.likelihoods.base import ClassLikelihood, LabeledBatch
from likeliest.classify.likelihoods.categorical import CategoricalLikelihood, Levels
from likeliest.classify.likelihoods.densities import ClassDensities
from likeliest.classify.model import Model
from likeliest.classify.sampling import distinct
from likeliest.classify.training_data import TrainingData
from likeliest.classify.typicality import Typicality
from likeliest.decisions.bayes_rule import Priors
from likeliest.distributions.base import Distribution
from likeliest.distributions.families.categorical import Categorical

BOOSTED_ROWS, BOOSTED_CELLS = 200_000, 4_000_000  # the most that trees learn from
STREAMED_CELLS = 20_000_000  # of a stream, what densities that need all their rows are fitted to

# Unlabeled rows, and the probability of each class in each, as [row, class].
Responsibilities = tuple[Features, Floats]


@progress("Training")
def train(
    config: ClassifierConfig,
    x: Any,
    y: Any,
    weights: Any = None,
    unlabeled: Any = None,
    groups: Any = None,
) -> Model:
    """Choose and calibrate on a bounded sample, and estimate from all the rows."""
    with np.errstate(all="ignore"):
        data = TrainingData.of(config, x, y, weights, groups)
        sample = None
        if config.calibrate or config.chooses:
            sample = distinct(data.sample(_sample_size(data)))
            if (schema := without_identifiers(config, data, sample)) is not data.schema:
                data = data.with_schema(schema)
                sample = distinct(data.sample(_sample_size(data)))
        unfitted = config.likelihoods(data.schema, data.sparse, sample)
        unfitted += [] if sample is None else config.beside(sample)
        ready = unfitted if sample is None else [each.prepare(sample) for each in unfitted]
        model = _fitted(ready, data).checked()

        responsibilities = None
        if unlabeled is not None:
            if not all(each.additive for each in unfitted):
                raise ValueError(
                    "unlabeled= needs the default, normal, categorical or count models."
                )
            features = data.schema.read(as_source(unlabeled).collected())
            responsibilities = features, _semi_supervised_em(model, ready, features)
            model = _with_unlabeled(model, ready, *responsibilities)

        if sample is not None and config.calibrate and np.count_nonzero(data.counts) > 1:
            refit = partial(_refitted, model, responsibilities)
            calibration, scores = calibrate(
                sample,
                model.likelihoods,
                lambda rows: refit([each.prepare(rows) for each in unfitted], rows).likelihoods,
            )
            calibrated = dataclasses.replace(model, calibration=calibration)
            if config.boosts:
                refit = partial(_refitted, calibrated, responsibilities)
                calibrated = _with_trees(calibrated, data, (sample, scores), partial(refit, ready))
            model = calibrated if calibrated.likelihoods else model
        typicality = Typicality.of(sample or data.whole)
        return dataclasses.replace(model, typicality=typicality).with_priors(config.priors)


def train_more(
    config: ClassifierConfig, model: Model | None, x: Any, y: Any, weights: Any, classes: Any
) -> Model:
    """The model of all the rows so far. It may be too early for it to predict."""
    with np.errstate(all="ignore"):
        data = TrainingData.of(config, x, y, weights, None, model.schema if model else None)
        batch = _fitted(config.likelihoods(data.schema, data.sparse, None), data)
        if classes is not None:
            declared = factorize(classes)[0]
            if len(union(declared, batch.classes)) > len(declared):
                raise ValueError(
                    f"Some of the labels {batch.classes.tolist()} are not among the classes "
                    f"{declared.tolist()}."
                )
            batch = batch.for_classes(declared)
        so_far = batch if model is None else model.merged(batch)
        return dataclasses.replace(so_far, given_priors=config.priors)


def from_distributions(distributions: Mapping[Any, Distribution], priors: Priors) -> Model:
    """The Bayes classifier of known class densities. Priors default to equal."""
    if not distributions or not all(
        isinstance(each, Distribution) for each in dict(distributions).values()
    ):
        raise ValueError("Give the classes as {label: distribution}.")
    classes = factorize(list(distributions))[0]
    ordered = [distributions[label] for label in classes.tolist()]
    kinds = {
        (each.discrete, isinstance(each, Categorical), getattr(each, "dimension", 1))
        for each in ordered
    }
    if len(kinds) > 1:
        raise ValueError(
            "The classes' distributions must be all masses or all densities, of the same columns."
        )
    ((_, labeled, width),) = kinds
    columns = np.arange(width)
    likelihood: ClassLikelihood
    if labeled:
        likelihood = _frequencies_of(ordered)
        schema = Schema(range(width), columns[1:], columns[:1], named=False)
    else:
        likelihood = ClassDensities(columns, ordered)
        schema = Schema(range(width), columns, columns[:0], named=False)
    return Model(schema, classes, np.ones(len(classes)), (likelihood,)).with_priors(priors)


def _frequencies_of(distributions: list[Any]) -> CategoricalLikelihood:
    """The likelihood of one column, whose labels have these probabilities in the classes."""
    labels = reduce(union, [each.categories for each in distributions])
    probs = [Tally(each.categories, each.values, 0).over(labels) for each in distributions]
    missing = np.zeros(len(probs))
    counts = np.vstack([missing, np.transpose(probs)])
    return CategoricalLikelihood(Levels([labels]), smoothing=0.0, pooled=False, counts=counts)


def _sample_size(data: TrainingData) -> int:
    """Fewer rows where each takes more room: calibration holds a term per class and column."""
    terms = len(data.classes) * min(len(data.schema.names) + 3, 150)
    return int(np.clip(2e7 // terms, 1000, SAMPLE_ROWS))


def _boosted_size(data: TrainingData) -> int:
    width = len(data.schema.names) + len(data.classes)
    return int(min(data.rows.sum(), BOOSTED_ROWS, BOOSTED_CELLS // width))


def _fitted(unfitted: list[ClassLikelihood], data: TrainingData) -> Model:
    """The model of all the rows. The likelihoods that add share one pass."""
    adding = [each for each in unfitted if each.additive]
    sums = data.total(lambda rows: TupleSum(tuple(each.summarize(rows) for each in adding)))
    done = {each: it for each, it in zip(adding, sums.parts, strict=True) if it.exact}
    if len(done) < len(unfitted):
        size = data.rows.sum() if data.whole else STREAMED_CELLS // len(data.schema.names)
        rows = data.sample(int(size))
        done |= {each: each.fit(rows) for each in unfitted if each not in done}
    likelihoods = tuple(done[each] for each in unfitted)
    return Model(data.schema, data.classes, data.counts, likelihoods)


def _refitted(
    model: Model,
    responsibilities: Responsibilities | None,
    prepared: list[ClassLikelihood],
    rows: LabeledBatch,
) -> Model:
    """The model with its likelihoods fitted to some rows alone. Any calibration is kept."""
    likelihoods = tuple(each.fit(rows) for each in prepared)
    part = dataclasses.replace(model, counts=rows.counts, likelihoods=likelihoods)
    if responsibilities is not None:
        part = _with_unlabeled(part, prepared, *responsibilities)
    return part.checked()


def _with_trees(
    model: Model, data: TrainingData, sample: boosting.Scored, fit: Callable[[LabeledBatch], Model]
) -> Model:
    """The model with any trees that gain. Where there are more rows, they learn from more."""
    is_wide = data.sparse and len(data.schema.names) > DENSE_COLUMNS
    if is_wide or len(data.classes) > boosting.MOST_CLASSES:
        return model
    has_more = _boosted_size(data) > 1.2 * _sample_size(data)
    return boosting.boosted(model, sample, partial(_cross_fitted, data, fit) if has_more else None)


def _cross_fitted(data: TrainingData, fit: Callable[[LabeledBatch], Model]) -> boosting.Scored:
    """A large sample, of which each half is scored by the model of the other."""
    rows = distinct(data.sample(_boosted_size(data)))
    scores = np.zeros((len(rows.codes), len(rows.classes)))
    for share in rows.fold_weights(2, 0):
        held, model = np.flatnonzero(share), fit(rows.without(share))
        own = model.map(rows.features.cut(held), partial(_scores_by_row, model))
        scores[held] += own * (share / rows.each)[held, None]
    return rows, np.ascontiguousarray(scores.T)


def _scores_by_row(model: Model, block: Features) -> Floats:
    scores = model.scores(block)
    return np.asarray(np.nan_to_num(scores - scores.max(axis=0), neginf=-1e3).T)


def _with_unlabeled(
    model: Model, unfitted: Sequence[ClassLikelihood], features: Features, proba: Floats
) -> Model:
    """A model that has also learned each unlabeled row, in every class by its probability."""
    likelihoods = model.likelihoods
    for code in np.flatnonzero(proba.any(axis=0)):
        rows = LabeledBatch(features, np.full(len(features), code), proba[:, code], model.classes)
        likelihoods = tuple(
            likelihood + each.fit(rows)
            for likelihood, each in zip(likelihoods, unfitted, strict=True)
        )
    return dataclasses.replace(
        model, likelihoods=likelihoods, counts=model.counts + proba.sum(axis=0)
    )


def _semi_supervised_em(
    model: Model, unfitted: list[ClassLikelihood], features: Features
) -> Floats:
    """The responsibilities of the classes for unlabeled rows (Nigam et al., 2000).

    EM needs one density. A blend is none, so one of its likelihoods offers a stand-in.
    """
    tolerance = 1e-8
    for likelihood in model.likelihoods:
        if (stand_in := likelihood.for_em()) is not None:
            model = dataclasses.replace(model, likelihoods=(stand_in,))
            unfitted, tolerance = [stand_in], 1e-3
    proba = model.posterior(features)
    for _ in range(500):
        before = proba
        proba = _with_unlabeled(model, unfitted, features, proba).posterior(features)
        if np.abs(proba - before).max(initial=0) < tolerance:
            break
    return proba
