"""What fits are ranked by: an information criterion, with allowances where that does not hold."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from likeliest._numerics.arrays import Floats
from likeliest.distributions.catalogue import family_named
from likeliest.distributions.family import Family
from likeliest.fitting.ranking.result import Ranking
from likeliest.fitting.result import Fit

ACCURACY = 0.1  # of the score of a fit to finely rounded values


@dataclass(frozen=True)
class Candidate:
    """A fit, with its log-likelihood on the scale that all the candidates share."""

    fit: Fit
    loglik: float
    error: float = 0.0  # of scoring a fit to the values by their cells; see `Rounded.loglik`
    on_cells: bool = False  # whether rounding was so coarse that the cells had to be fitted


def ranked(outcomes: Mapping[str, Candidate | str], criterion: str, step: float | None) -> Ranking:
    """One sample's fits in order. `step` is that to which its values were rounded."""
    entries = [each for each in outcomes.values() if isinstance(each, Candidate)]
    failures = {name: each for name, each in outcomes.items() if isinstance(each, str)}
    fits = [each.fit for each in entries]
    plain = np.array([getattr(fit, criterion) for fit in fits])
    scores, notes = plain, []

    discrete = np.array([fit.distribution.discrete for fit in fits], bool)
    both_kinds = discrete.any() and not discrete.all()
    if step is not None and (both_kinds or any(each.on_cells for each in entries)):
        scores = plain - 2 * np.array([each.loglik - each.fit.loglik for each in entries])
        notes.append(f"The values are rounded to {step:g}, so each is scored by its probability.")
        if refitted := ", ".join(each.fit.family for each in entries if each.on_cells):
            notes.append(f"Fitted as rounded values: {refitted}.")
    if step is not None and both_kinds:
        if step == 1 and entries[np.where(discrete, np.inf, scores).argmin()].on_cells:
            # A few cells say so little of a density that some density always mimics small counts.
            scores = scores + 2 * ~discrete
            notes.append("A continuous family is charged 2 for assuming that they were rounded.")
        else:
            scores = scores + ACCURACY * discrete
            notes.append(f"A family of counts is charged {ACCURACY}, so that it loses a tie.")

    charges = _end_charges(fits, scores)
    if charges.any():
        scores = scores + charges
        charged = ", ".join(fit.family for fit, charge in zip(fits, charges, strict=True) if charge)
        notes.append(f"Charged up to 2 log(n + 1) for ending at an extreme value: {charged}.")
    adjusted = bool(notes)
    if adjusted:
        notes.insert(0, f"Ranked by score, which is {criterion} with these allowances.")
    if any(fit.log_prior is not None for fit in fits):
        notes.append("A fit with a prior is scored by its likelihood at the posterior mode.")
    order = np.argsort(scores, kind="stable")
    kept = scores[order].tolist() if adjusted else []
    return Ranking([fits[i] for i in order], failures, criterion, "\n".join(notes), kept)


def with_supported(outcomes: Mapping[str, Candidate | str]) -> dict[str, Candidate | str]:
    """The default families, less the extensions that are irregular or that the data do not need.

    By AIC, a family beats a true special case of itself in one sample of six. So an extension must
    beat every family with fewer parameters by BIC (Schwarz, 1978).
    """
    entries = [each for each in outcomes.values() if isinstance(each, Candidate)]

    def bic(entry: Candidate) -> float:
        return float(entry.fit.n_params * np.log(entry.fit.n) - 2 * entry.loglik)

    def is_supported(entry: Candidate | str) -> bool:
        if isinstance(entry, str) or entry.fit.boundary or not entry.fit.distribution._is_regular:
            return False
        return all(bic(entry) < bic(it) for it in entries if it.fit.n_params < entry.fit.n_params)

    return {
        name: entry
        for name, entry in outcomes.items()
        if not family_named(name)._ranked_from or is_supported(entry)
    }


def estimated_ends(fit: Fit) -> int:
    """How many ends of its support a fit has placed on or near the extreme values."""
    parts = getattr(fit.distribution, "components", [fit._typical])
    implied = sum(_abrupt_ends(part) for part in parts if isinstance(part, Family))
    return int(min(len(fit.irregular) + implied, fit.n_params))


def _end_charges(fits: list[Fit], scores: Floats) -> Floats:
    """What each fit must pay for ends that the data have not shown to be there.

    AIC estimates the loss on new values. One in n + 1 of those falls beyond an end that sits on
    the data, where the loss is infinite, and a small sample never shows the tails that it has.
    So the end must be proved: the fit must beat every fit with a tail by the cost of stating the
    end to 1 part in n + 1 (Rissanen, 1978). Once it does, the charge is dropped, and the
    criterion alone decides.
    """
    ends = list(map(estimated_ends, fits))
    charges = np.array([_end_charge(fit, count) for fit, count in zip(fits, ends, strict=True)])
    with_tail = np.equal(ends, 0) & np.array([_has_tail(fit) for fit in fits], bool)
    proved = scores + charges < scores[with_tail].min(initial=np.inf)
    return np.where(proved, np.minimum(charges, 0), charges)


def _end_charge(fit: Fit, ends: int) -> float:
    """2 log(n + 1) for each end, unless a lower truncation limit accounts for it better.

    An end just above the limit is scored as if held there: with one parameter fewer, and without
    the likelihood that it gained by moving up.
    """
    each = 2 * float(np.log1p(fit.n))
    if not ends or not fit.irregular:
        return ends * each
    limit, end = fit.data.truncation[0], fit._typical._support_bounds[0]
    movable = end in [fit.params.get(name) for name in fit.irregular]
    if not movable or not isinstance(limit, float) or limit <= fit.distribution.support.low:
        return ends * each
    gain = fit.n * fit._typical.pdf(end) * max(end - limit, 0)
    return (ends - 1) * each + min(each, float(2 * gain - 2))


def _has_tail(fit: Fit) -> bool:
    """Whether the family leaves room for values beyond the data, as a beta need not."""
    support = getattr(fit.distribution, "support", None)
    return support is None or fit.distribution.discrete or np.isinf(support.high - support.low)


def _abrupt_ends(distribution: Family) -> int:
    """The ends that follow from other parameters, and at which the usual theory fails.

    It does if the mass within d of the end is of order d², or more (Smith, 1985).
    """
    support = distribution._support_given(distribution.params)
    tails = np.array([1e-2, 1e-4])
    count = 0
    for end, limit, levels in zip(
        distribution._support_bounds, (support.low, support.high), (tails, 1 - tails), strict=True
    ):
        if np.isfinite(end) and end != limit:
            far, near = np.abs(distribution.quantile(levels) - end)
            count += bool(near <= far / 10)
    return count
