"""Fit the categorical family: count the labels."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from likeliest._data.binding import resolve
from likeliest._data.columns import Labels, factorize, positions
from likeliest._data.observations import Columns, DataSpec
from likeliest._data.tally import CrossTally, Tally
from likeliest.distributions.families.categorical import Categorical, by_label
from likeliest.distributions.families.dirichlet import Dirichlet
from likeliest.distributions.multivariate import Sums
from likeliest.errors import FitError
from likeliest.fitting.groups import Fits
from likeliest.fitting.inference.base import Inference
from likeliest.fitting.inference.posterior import NO_MODE
from likeliest.fitting.likelihood import conjugate
from likeliest.fitting.likelihood.priors import Prior
from likeliest.fitting.options import FitOptions
from likeliest.fitting.result import Fit
from likeliest.fitting.search.multistart import check_method


def fit_categorical(options: FitOptions) -> Fit | Fits:
    """The shares of the labels, or with a Dirichlet prior their posterior mode."""
    options.refuse("categorical", "censoring", "truncation", "fixed")
    check_method(options.method, ["closed_form"], "a categorical fit")
    terms = Prior.keyed(options.prior)
    if terms and (list(terms) != ["probs"] or not isinstance(terms["probs"], Dirichlet)):
        raise ValueError("A categorical fit takes one prior: {'probs': Dirichlet(...)}.")
    data_spec = options.data_spec
    table = options.source.total(partial(_cross_tally, data_spec))

    def fit_one(group: int) -> Fit:
        tally = table.of_group(group)
        prefix = f"Cannot fit categorical to {data_spec.subject}:"
        if not len(tally.labels):
            raise FitError(f"{prefix} there are no rows that count.")
        if tally.labels.dtype.kind == "f" and np.isinf(tally.labels).any():
            raise FitError(f"{prefix} infinity is not a label.")
        return _result(tally, terms.get("probs"), data_spec.subject)

    if data_spec.by is None:
        return fit_one(0)
    sure = np.diff(table.starts) > 0
    infinite = table.labels.dtype.kind == "f" and np.isinf(table.labels).any()
    unlabeled = int(table.missing[-1])
    return Fits._of_each(table.groups, fit_one, unlabeled, None if terms or infinite else sure)


def _result(tally: Tally, prior: Dirichlet | None, subject: str) -> Fit:
    """`params["probs"]` and `se["probs"]` are indexed by label."""
    labels = tally.labels if prior is None else _prior_labels(prior, tally.labels)
    seen = tally.over(labels)
    counts = seen + (0 if prior is None else prior.values - 1)
    has_mode = counts.min() >= 0  # a concentration below 1 on an unseen label leaves none
    counts = counts if has_mode else counts + 1
    probs = counts / counts.sum()
    loglik = float(special.xlogy(seen, probs).sum())
    log_prior = posterior = None
    if prior is not None:
        log_prior = float(prior._joint_log_density(*probs))
        data = Sums(seen.sum(), seen)
        posterior = conjugate.posterior_of_several(
            Categorical, "probs", prior, data, {"probs": probs}, loglik + log_prior
        )
        after = Dirichlet(by_label(labels, posterior.densities["probs"].values))
        predictive = Categorical._over(labels, after.mean)
        posterior = replace(posterior, densities={"probs": after}, predictive=predictive)
    se = {"probs": by_label(labels, np.sqrt(probs * (1 - probs) / counts.sum()))}
    boundary = None if probs.all() else "some probs = 0 (never seen)"
    rows = Columns(labels, weights=seen)
    distribution = Categorical._over(labels, probs)
    return Fit(
        family="categorical",
        distribution=distribution,
        params=distribution.params,
        n=float(seen.sum()),
        n_params=len(labels) - 1,
        inference=_TallyInference(rows=rows, loglik=loglik, se=se, posterior=posterior),
        missing=tally.missing,
        boundary=boundary if has_mode else NO_MODE,
        log_prior=log_prior,
        subject=subject,
    )


class _TallyInference(Inference):
    rows: Columns

    def observations(self) -> Columns:
        return self.rows


def _prior_labels(prior: Dirichlet, seen: Labels) -> Labels:
    """The labels that a prior's concentrations stand for."""
    size = prior.dimension
    if isinstance(prior.concentration, dict):
        labels = Categorical(dict.fromkeys(prior.concentration, 1 / size)).categories
    else:
        labels = seen if len(seen) == size else np.arange(size)
    if (positions(seen, labels)[:-1] < 0).any():
        raise ValueError(
            f"The prior does not cover the labels {seen.tolist()}. Give its concentrations as a "
            "dict by label."
        )
    return labels


def _cross_tally(data_spec: DataSpec, chunk: Any, first_row: int) -> CrossTally:
    labels, codes = factorize(resolve(data_spec.x, chunk, first_row))
    weights = data_spec.read_weights(chunk, first_row, len(codes))
    groups, places = data_spec.read_groups(chunk, first_row, len(codes))
    return CrossTally.of(np.zeros(1) if groups is None else groups, places, labels, codes, weights)
