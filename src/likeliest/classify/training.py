"""From a plan and labelled rows to a model."""

import dataclasses
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from likeliest._data.columns import factorize, union
from likeliest._data.features import Features, Schema
from likeliest._data.sources import as_source
from likeliest._data.tally import Tally
from likeliest._numerics.arrays import Floats, Mask
from likeliest._numerics.runner import TupleSum
from likeliest.classify.calibration import calibrate
from likeliest.classify.config import ClassifierConfig
from likeliest.classify.likelihoods.base import ClassLikelihood, LabeledBatch, Learner
from likeliest.classify.likelihoods.categorical import CategoricalLikelihood, Levels
from likeliest.classify.likelihoods.densities import ClassDensities
from likeliest.classify.likelihoods.mixture_discriminant import Shapes
from likeliest.classify.model import Model
from likeliest.classify.sampling import distinct
from likeliest.classify.training_data import TrainingData
from likeliest.distributions.base import Distribution
from likeliest.distributions.families.categorical import Categorical

SAMPLE_ROWS = 8000
STREAMED_CELLS = 20_000_000  # of a stream, what densities that need all their rows are fitted to

# Unlabelled rows, and the probability of each class in each, as [row, class].
Guesses = tuple[Features, Floats]


def train(
    plan: ClassifierConfig, x: Any, y: Any, weights: Any = None, unlabeled: Any = None
) -> Model:
    """Choose and calibrate on a bounded sample, and estimate from all the rows."""
    with np.errstate(all="ignore"):
        lessons = TrainingData.of(plan, x, y, weights)
        sample = None
        if plan.calibrate or plan.chooses:
            sample, by_chance = distinct(lessons.sample(_sample_size(lessons)))
        learners = plan.learners(lessons.schema, lessons.sparse, sample)
        ready = learners if sample is None else [learner.prepared(sample) for learner in learners]
        model = _learnt(ready, lessons).checked()

        guesses = None
        if unlabeled is not None:
            if not all(learner.adds for learner in learners):
                raise ValueError(
                    "unlabeled= needs the default, normal, categorical or count models."
                )
            features = lessons.schema.read(as_source(unlabeled).collected())
            guesses = features, _guess_classes(model, ready, features)
            model = _with_guesses(model, ready, *guesses)

        if plan.calibrate and learners and np.count_nonzero(lessons.counts) > 1:
            assert sample is not None
            model = _calibrated(model, learners, sample, by_chance, guesses)
        return model.with_priors(plan.priors)


def train_more(
    plan: ClassifierConfig, model: Model | None, x: Any, y: Any, weights: Any, classes: Any
) -> Model:
    """The model of all the rows so far. It may be too early for it to predict."""
    with np.errstate(all="ignore"):
        lessons = TrainingData.of(plan, x, y, weights, model.schema if model else None)
        batch = _learnt(plan.learners(lessons.schema, lessons.sparse, None), lessons)
        if classes is not None:
            declared = factorize(classes)[0]
            if len(union(declared, batch.classes)) > len(declared):
                raise ValueError(
                    f"Some of the labels {batch.classes.tolist()} are not among the classes "
                    f"{declared.tolist()}."
                )
            batch = batch.for_classes(declared)
        so_far = batch if model is None else model.merged(batch)
        return dataclasses.replace(so_far, given_priors=plan.priors)


def from_distributions(members: Any, priors: Any) -> Model:
    """The Bayes classifier of known class densities. Priors default to equal."""
    if not members or not all(isinstance(each, Distribution) for each in dict(members).values()):
        raise ValueError("Give the classes as {label: distribution}.")
    classes = factorize(list(members))[0]
    ordered = [members[label] for label in classes.tolist()]
    kinds = {
        (each.discrete, isinstance(each, Categorical), getattr(each, "dimension", 1))
        for each in ordered
    }
    if len(kinds) > 1:
        raise ValueError(
            "The classes' distributions must be all masses or all densities, of the same columns."
        )
    ((_, labelled, width),) = kinds
    columns = np.arange(width)
    expert: ClassLikelihood
    if labelled:
        expert = _frequencies_of(ordered)
        schema = Schema(range(width), columns[1:], columns[:1], named=False)
    else:
        expert = ClassDensities(columns, ordered)
        schema = Schema(range(width), columns, columns[:0], named=False)
    return Model(schema, classes, np.ones(len(classes)), (expert,)).with_priors(priors)


def _frequencies_of(members: list[Categorical]) -> CategoricalLikelihood:
    """The expert of one column, whose labels have these probabilities in the classes."""
    labels = reduce(union, [each.categories for each in members])
    probs = [Tally(each.categories, each.values, 0).over(labels) for each in members]
    missing = np.zeros(len(probs))
    counts = np.vstack([missing, np.transpose(probs)])
    return CategoricalLikelihood(Levels([labels]), smoothing=0.0, pooled=False, counts=counts)


def _sample_size(lessons: TrainingData) -> int:
    """Fewer rows where each takes more room: calibration holds a term per class and part."""
    terms = len(lessons.classes) * min(len(lessons.schema.names) + 3, 150)
    return int(np.clip(2e7 // terms, 1000, SAMPLE_ROWS))


def _learnt(learners: list[Learner], lessons: TrainingData) -> Model:
    """The model of all the rows. The experts that add share one pass."""
    adding = [learner for learner in learners if learner.adds]
    sums = lessons.total(lambda rows: TupleSum(tuple(each.summarize(rows) for each in adding)))
    done = {learner: it for learner, it in zip(adding, sums.parts, strict=True) if it.exact}
    if len(done) < len(learners):
        size = lessons.rows.sum() if lessons.whole else STREAMED_CELLS // len(lessons.schema.names)
        rows = lessons.sample(int(size))
        done |= {learner: learner.learn(rows) for learner in learners if learner not in done}
    experts = tuple(done[learner] for learner in learners)
    return Model(lessons.schema, lessons.classes, lessons.counts, experts)


def _calibrated(
    model: Model,
    learners: list[Learner],
    sample: LabeledBatch,
    by_chance: Mask,
    guesses: Guesses | None,
) -> Model:
    """The model with its evidence weighted, by learning it anew from folds of the sample."""

    def learn(rows: LabeledBatch) -> Sequence[ClassLikelihood]:
        ready = [learner.prepared(rows) for learner in learners]
        experts = tuple(learner.learn(rows) for learner in ready)
        part = Model(model.schema, rows.classes, rows.counts, experts)
        if guesses is not None:
            part = _with_guesses(part, ready, *guesses)
        return part.checked().experts

    sizes = [len(expert.parts(model.schema)) for expert in model.experts]
    joint = [isinstance(expert, Shapes) for expert in model.experts]
    quick = all(learner.adds for learner in learners)
    calibration = calibrate(sample, by_chance, learn, sizes, joint, quick)
    return dataclasses.replace(model, calibration=calibration)


def _with_guesses(
    model: Model, learners: Sequence[Learner], features: Features, proba: Floats
) -> Model:
    """A model that has also learnt each unlabelled row, in every class by its probability."""
    experts = model.experts
    for code in np.flatnonzero(proba.any(axis=0)):
        rows = LabeledBatch(features, np.full(len(features), code), proba[:, code], model.classes)
        experts = tuple(
            expert + learner.learn(rows) for expert, learner in zip(experts, learners, strict=True)
        )
    return dataclasses.replace(model, experts=experts, counts=model.counts + proba.sum(axis=0))


def _guess_classes(model: Model, learners: list[Learner], features: Features) -> Floats:
    """Semi-supervised EM. A blend is not one density, so there its shared-shape view guesses."""
    leading = [i for i, expert in enumerate(model.experts) if isinstance(expert, Shapes)]
    if leading:
        learners = [learners[i] for i in leading]
        model = dataclasses.replace(model, experts=tuple(model.experts[i] for i in leading))

    def posterior(current: Model) -> Floats:
        if leading:
            # In place of the cached weights: of the three views, only the first counts.
            vars(current)["weights"] = [np.array([1.0, 0, 0])]
        return current.posterior(features)

    proba = posterior(model)
    for _ in range(500):
        before = proba
        proba = posterior(_with_guesses(model, learners, features, proba))
        if np.abs(proba - before).max(initial=0) < (1e-3 if leading else 1e-8):
            break
    return proba
