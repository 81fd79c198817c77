"""From a plan and labelled rows to a model."""

import dataclasses
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from likeliest.classify.calibration import calibrate
from likeliest.classify.class_densities import ClassDensities
from likeliest.classify.expert import Expert, Labelled, Learner
from likeliest.classify.frequencies import Frequencies, Levels
from likeliest.classify.lessons import Lessons, distinct
from likeliest.classify.model import Model
from likeliest.classify.plans import Plan
from likeliest.classify.shapes import Shapes
from likeliest.distributions.base import Distribution
from likeliest.distributions.families.categorical import Categorical
from likeliest.numerics.arrays import Floats
from likeliest.numerics.runner import Together
from likeliest.tables.columns import factorise, union
from likeliest.tables.features import Features, Schema
from likeliest.tables.sources import as_source
from likeliest.tables.tally import Tally

SAMPLE_ROWS = 8000
STREAMED_CELLS = 20_000_000  # of a stream, what densities that need all their rows are fitted to


def train(plan: Plan, x: Any, y: Any, weights: Any = None, unlabeled: Any = None) -> Model:
    """Choose and calibrate on a bounded sample, and estimate from all the rows."""
    with np.errstate(all="ignore"):
        lessons = Lessons.of(plan, x, y, weights)
        schema, counts, sample = lessons.schema, lessons.counts, None
        if plan.calibrate or plan.chooses:
            cells = len(lessons.classes) * min(len(schema.names) + 3, 150)
            sample, by_chance = distinct(
                lessons.sample(int(np.clip(2e7 // cells, 1000, SAMPLE_ROWS)))
            )
        sparse = lessons.whole is not None and lessons.whole.features.sparse
        learners = plan.learners(schema, sparse, sample)
        ready = learners if sample is None else [learner.prepared(sample) for learner in learners]
        model = Model(schema, lessons.classes, counts, tuple(_learn_all(ready, lessons))).checked()

        guessed: list[tuple[Features, Floats]] = []
        if unlabeled is not None:
            if not all(learner.adds for learner in learners):
                raise ValueError(
                    "unlabeled= needs the default, normal, categorical or count models."
                )
            features = schema.read(as_source(unlabeled).collected())
            guessed = [(features, _guess_classes(model, ready, features))]
            model = _with_guesses(model, ready, *guessed[0])
        if plan.calibrate and learners and np.count_nonzero(counts) > 1:
            assert sample is not None

            def learn(rows: Labelled) -> Sequence[Expert]:
                own = [learner.prepared(rows) for learner in learners]
                part = Model(
                    schema, rows.classes, rows.counts, tuple(learner.learn(rows) for learner in own)
                )
                return (
                    (_with_guesses(part, own, *guessed[0]) if guessed else part).checked().experts
                )

            sizes = [len(expert.parts(schema)) for expert in model.experts]
            joint = [isinstance(expert, Shapes) for expert in model.experts]
            quick = all(learner.adds for learner in learners)
            calibration = calibrate(sample, by_chance, learn, sizes, joint, quick)
            model = dataclasses.replace(model, calibration=calibration)
        return model.with_priors(plan.priors)


def train_more(
    plan: Plan, model: Model | None, x: Any, y: Any, weights: Any, classes: Any
) -> Model:
    """The model of all the rows so far. It may be too early for it to predict."""
    with np.errstate(all="ignore"):
        lessons = Lessons.of(plan, x, y, weights, model.schema if model else None)
        sparse = lessons.whole is not None and lessons.whole.features.sparse
        learners = plan.learners(lessons.schema, sparse, None)
        batch = Model(
            lessons.schema, lessons.classes, lessons.counts, tuple(_learn_all(learners, lessons))
        )
        if classes is not None:
            declared = factorise(classes)[0]
            if len(union(declared, batch.classes)) > len(declared):
                raise ValueError(
                    f"Some of the labels {batch.classes.tolist()} are not among the classes "
                    f"{declared.tolist()}."
                )
            batch = batch.for_classes(declared)
        return dataclasses.replace(
            batch if model is None else model.merged(batch), given_priors=plan.priors
        )


def from_distributions(members: Any, priors: Any) -> Model:
    """The Bayes classifier of known class densities. Priors default to equal."""
    if not members or not all(isinstance(each, Distribution) for each in dict(members).values()):
        raise ValueError("Give the classes as {label: distribution}.")
    classes = factorise(list(members))[0]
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
    expert: Expert = ClassDensities(columns, ordered)
    if labelled:
        labels = reduce(union, [each.categories for each in ordered])
        probs = [Tally(each.categories, each.values, 0).over(labels) for each in ordered]
        expert = Frequencies(
            Levels([labels]), 0.0, False, np.vstack([np.zeros(len(probs)), np.transpose(probs)])
        )
    schema = Schema(range(width), columns[labelled:], columns[:labelled], False)
    return Model(schema, classes, np.ones(len(classes)), (expert,)).with_priors(priors)


def _learn_all(learners: list[Learner], lessons: Lessons) -> list[Expert]:
    """All the experts that add share one pass."""
    adding = [learner for learner in learners if learner.adds]
    sums = lessons.total(lambda rows: Together(tuple(each.summarise(rows) for each in adding)))
    done = {learner: it for learner, it in zip(adding, sums.parts, strict=True) if it.exact}
    if len(done) < len(learners):
        size = lessons.rows.sum() if lessons.whole else STREAMED_CELLS // len(lessons.schema.names)
        rows = lessons.sample(int(size))
        done |= {learner: learner.learn(rows) for learner in learners if learner not in done}
    return [done[learner] for learner in learners]


def _with_guesses(
    model: Model, learners: Sequence[Learner], features: Features, proba: Floats
) -> Model:
    """A model that has also learnt each unlabelled row, in every class by its probability."""
    experts = model.experts
    for code in np.flatnonzero(proba.any(axis=0)):
        rows = Labelled(features, np.full(len(features), code), proba[:, code], model.classes)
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
            vars(current)["weights"] = [np.array([1.0, 0, 0])]
        return current.posterior(features)

    proba = posterior(model)
    for _ in range(500):
        before = proba
        proba = posterior(_with_guesses(model, learners, features, proba))
        if np.abs(proba - before).max(initial=0) < (1e-3 if leading else 1e-8):
            break
    return proba
