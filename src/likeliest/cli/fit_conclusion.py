"""The sentences that open the report of `likeliest fit`."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from likeliest._data.formulas.formula import INTERCEPT, level_name
from likeliest.cli.fit_intervals import Estimate, per_unit
from likeliest.fitting.inference.goodness import GoodnessOfFit
from likeliest.fitting.ranking.result import Ranking
from likeliest.fitting.regression.result import RegressionFit
from likeliest.fitting.result import Fit
from likeliest.wording import counted, group_name, listed, percent, rounded, rounded_interval

MOST_ANSWERS = 3  # in sentences; a table holds them all

_NEARLY_TIED = 2  # in AIC or BIC (Burnham and Anderson, 2002)
_DISAGREEMENT = 0.1  # of a positive estimate
_SIGNIFICANT = 0.05
_FEW_EXACT = 30
_TESTS = {"anderson_darling": "Anderson-Darling", "chi_square": "chi-square"}  # one test of each


@dataclass
class Finding:
    """What the command found for one group, or for all the rows."""

    fit: Fit
    ranking: Ranking | None = None
    answers: list[Estimate] = field(default_factory=list)  # the quantities that were asked for
    parameters: list[Estimate] = field(default_factory=list)
    tests: GoodnessOfFit | None = None
    peaks: str = ""  # which values were fitted, if only those over a threshold

    def run_tests(self, seed: int) -> GoodnessOfFit:
        """Test the fit, and keep the result. A ValueError says why there can be none."""
        if self.fit.n <= self.fit.n_params:
            raise ValueError("A test of fit needs more observations than there are parameters.")
        self.tests = self.fit.goodness_of_fit(seed=seed)
        return self.tests

    @property
    def rivals(self) -> list[Fit]:
        """The other families that the data can hardly tell from the best."""
        if self.ranking is None:
            return []
        places = zip(self.ranking, self.ranking.rows(), strict=False)
        return [fit for fit, row in places if row["delta"] < _NEARLY_TIED][1:]

    @property
    def test(self) -> tuple[str, float] | None:
        """The name and p-value of one test, since the least of several would mislead."""
        found = dict(self.tests or ())
        # A model that can match any data, as a Bernoulli can, has a statistic of 0 and no test.
        usable = (key for key in _TESTS if key in found and found[key].statistic > 1e-9)
        return next(((_TESTS[key], found[key].p_value) for key in usable), None)


def of_one(found: Finding) -> Iterator[str]:
    """The answers, the model and what it rests on, and whether the data support it."""
    fit = found.fit
    if found.answers:
        yield " ".join(
            f"The {each.words} is {figure(each)}." for each in found.answers[:MOST_ANSWERS]
        )
    if isinstance(fit, RegressionFit) and (effects := list(_effects(fit, found.parameters))):
        yield " ".join(effects[:MOST_ANSWERS])
    how = f"The fitted model is {fit.family}"
    if found.ranking is not None:
        how += f", the best of {len(found.ranking)} by {found.ranking.criterion.upper()}"
    prior = "" if fit.log_prior is None else " and a prior"
    yield f"{how}. It rests on {_rows([fit])}{prior}.{_censoring([fit])}{_exposure(fit)}"
    if found.peaks:
        yield found.peaks
    if fit.boundary:
        yield f"The estimate lies on a boundary: {fit.boundary}."
    yield _support(found)
    if found.rivals:
        names = listed(rival.family for rival in found.rivals)
        verdicts = (
            _agreement(found, each) for each in found.answers[:MOST_ANSWERS] if each.function
        )
        yield " ".join([f"Nearly tied with it: {names}.", *verdicts])


def of_groups(findings: Mapping[Any, Finding], failed: int) -> Iterator[str]:
    """How far the groups' answers differ, what they rest on, and which fit badly."""
    named = {group_name(group): found for group, found in findings.items()}
    for words, by_group in list(answers_by_group(findings).items())[:MOST_ANSWERS]:
        ordered = sorted(by_group.items(), key=lambda pair: pair[1].value)
        (first, low), (last, high) = ordered[0], ordered[-1]
        if len(ordered) == 1:
            yield f"The {words} is {figure(low)} for {first}."
            continue
        text = f"The {words} is lowest for {first}, at {figure(low)}, "
        text += f"and highest for {last}, at {figure(high)}."
        if low.interval and low.interval.method.startswith("credible"):
            chance = _chance_above(named[last].fit, high, named[first].fit, low)
            text += f" The probability that it is higher for {last} than for {first} is {chance}."
        elif low.interval and high.interval and low.interval.side == "both":
            apart = low.interval.high < high.interval.low
            text += f" Those two intervals {'do not overlap' if apart else 'overlap'}."
        yield text
    fits = [found.fit for found in named.values()]
    model = listed(dict.fromkeys(fit.family for fit in fits))
    yield (
        f"{counted(len(fits), 'group')} had a fit of {'its' if len(fits) == 1 else 'their'} own "
        f"({model}), from {_rows(fits)} in all.{_censoring(fits)}{_exposure(fits[0])}"
        + (f" {counted(failed, 'more group')} had no estimate." if failed else "")
    )
    if bounded := [name for name, found in named.items() if found.fit.boundary]:
        yield f"The estimate lies on a boundary for {listed(bounded)}."
    tested = {name: found.test[1] for name, found in named.items() if found.test}
    # Bonferroni's limit, or one group in twenty would be rejected by chance.
    if poor := [name for name, p in tested.items() if p < _SIGNIFICANT / len(tested)]:
        yield f"The data do not support the model for {listed(poor)}, so distrust those figures."
    elif tested:
        yield f"Tests of fit in {counted(len(tested), 'group')} give no evidence against the model."
    else:
        yield "The fit of the model was not tested."
    unsettled = [
        name
        for name, found in named.items()
        if any(_disagree(found, each) for each in found.answers)
    ]
    if unsettled:
        yield f"Families that are nearly tied disagree about the answer for {listed(unsettled)}."


def answers_by_group(findings: Mapping[Any, Finding]) -> dict[str, dict[str, Estimate]]:
    """Each quantity's estimates, by its words and the group's name."""
    answers: dict[str, dict[str, Estimate]] = {}
    for group, found in findings.items():
        for each in found.answers:
            answers.setdefault(each.words, {})[group_name(group)] = each
    return answers


def figure(estimate: Estimate) -> str:
    """Such as "3,100 (95% interval 1,400 to 5,300)"."""
    if estimate.interval is None:
        return rounded(estimate.value)
    value, ends = figures(estimate)
    kind = "interval" if estimate.interval.side == "both" else "bound:"
    credible = "credible " * estimate.interval.method.startswith("credible")
    return f"{value} ({100 * estimate.interval.level:g}% {credible}{kind} {ends})"


def figures(estimate: Estimate) -> tuple[str, str]:
    """An estimate and its interval, rounded as that allows."""
    if estimate.interval is None:
        return rounded(estimate.value), ""
    if estimate.in_percent:
        ends = estimate.interval._with_ends(*(100 * end for end in estimate.interval))
        value, between = figures(Estimate(estimate.name, 100 * estimate.value, ends))
        return f"{value}%", f"{between}%"
    value, low, high = rounded_interval(estimate.value, *estimate.interval)
    if estimate.interval.side == "both":
        return value, f"{low} to {high}"
    # A bound is a guarantee, so it is rounded outwards.
    lower = estimate.interval.side == "lower"
    end = estimate.interval.low if lower else estimate.interval.high
    error = min(abs(estimate.value - end), abs(end)) / 4
    bound = rounded(end, error, math.floor if lower else math.ceil)
    return value, f"at {'least' if lower else 'most'} {bound}"


def _effects(fit: RegressionFit, parameters: list[Estimate]) -> Iterator[str]:
    """What each term does to its parameter, from the clearest to the least clear."""
    model, given = fit.distribution.model, {each.name: each for each in parameters}
    names = [
        name for name in model.coefficients if fit.se.get(name) and not name.endswith(INTERCEPT)
    ]
    for name in sorted(names, key=lambda name: -abs(fit.params[name] / fit.se[name])):
        parameter, term = name.split(":", 1)
        contrasts = {
            f"{it.text}[T.{level}]": f"Level {level} of {it.text}, against {levels[0]},"
            for it in model.predictors[parameter].formula.factors
            if it.levels is not None and (levels := list(map(level_name, it.levels.tolist())))
            for level in levels[1:]
        }
        cause = contrasts.get(term, f"One unit more of {term}")
        effect = given.get(name) or Estimate(
            name, fit.params[name], fit.interval(name, method="wald")
        )
        domain = model.form.parameters()[parameter].domain
        if domain.low != 0:
            yield f"{cause} adds {figure(effect)} to the {parameter}."
            continue
        assert effect.interval is not None
        low, high, value = np.exp(np.minimum([*effect.interval, effect.value], 700))
        ratio = replace(effect, value=value, interval=effect.interval._with_ends(low, high))
        odds = "odds of " * (domain.high == 1)
        yield f"{cause} multiplies the {odds}{parameter} by {figure(ratio)}."


def _chance_above(fit: Fit, answer: Estimate, other: Fit, others: Estimate) -> str:
    """From independent draws of the two posteriors."""
    rng = np.random.default_rng(0)
    ours, theirs = (
        each.posterior_sample(20_000, it.function or it.name, at=it.at, seed=rng)
        for each, it in ((fit, answer), (other, others))
    )
    chance = np.mean(ours > theirs)
    return "over 99%" if chance > 0.99 else f"{chance:.0%}"


def _exposure(fit: Fit) -> str:
    unit = per_unit(fit, None)
    return unit and f" Its parameters are for counts{unit}."


def _rows(fits: list[Fit]) -> str:
    return counted(sum(fit.n for fit in fits), "observation")


def _censoring(fits: list[Fit]) -> str:
    """A sentence on how much was really seen, if not everything."""
    n, censored = sum(fit.n for fit in fits), sum(fit.data.censored for fit in fits)
    seen = f"{'Only ' if censored > n / 2 else ''}{n - censored:,.12g} of {n:,.12g}"
    if not censored:
        return ""
    if censored == sum(fit.data.right_censored for fit in fits):
        return f" {seen} failed (had the event); {censored:,.12g} had not when last seen."
    if censored == sum(fit.data.left_censored for fit in fits):
        return f" {seen} were detected; {censored:,.12g} lie below a limit."
    return f" {seen} are exact values; {censored:,.12g} are known only as bounds."


def _support(found: Finding) -> str:
    if found.test is None:
        return "The fit of the model was not tested."
    name, p = found.test
    assert found.tests is not None
    least = p <= 1 / (found.tests.replicates + 1)
    evidence = f"{name} test, p {'≤' if least else '='} {p:.2g}"
    if p < _SIGNIFICANT:
        text = f"The data do not support this model ({evidence}), so distrust its figures."
        if gap := found.tests.get("kolmogorov_smirnov"):
            text += (
                f" Its cdf is up to {percent(gap.statistic, gap.statistic)} off that of the data."
            )
        return text
    text = f"The data are consistent with this model ({evidence})."
    data = found.fit.data
    if found.fit.n - data.left_censored - data.right_censored < _FEW_EXACT:
        text += " With so few values, a test shows only a gross misfit."
    return text


def _by_family(found: Finding, answer: Estimate) -> list[tuple[float, str]]:
    """The answer under the best family and under each rival, in rising order."""
    others = [
        (float(answer.function(fit.at(answer.at) if answer.at else fit.distribution)), fit.family)
        for fit in found.rivals
        if answer.function
    ]
    return sorted([(answer.value, found.fit.family), *others])


def _disagree(found: Finding, answer: Estimate) -> bool:
    """Whether a rival is halfway to an end of the interval, or a tenth off a positive answer."""
    low, high = answer.interval or (answer.value, answer.value)
    low, high = (low + answer.value) / 2, (high + answer.value) / 2
    if low > 0:
        low = max(low, (1 - _DISAGREEMENT) * answer.value)
        high = min(high, (1 + _DISAGREEMENT) * answer.value)
    return any(not low <= value <= high for value, _ in _by_family(found, answer))


def _agreement(found: Finding, answer: Estimate) -> str:
    values = _by_family(found, answer)
    (low, lowest), (high, highest) = values[0], values[-1]
    first, last = (rounded(value, min(high - low, abs(value))) for value in (low, high))
    if not _disagree(found, answer):
        return f"They agree about the {answer.words}: {first} to {last}."
    return (
        f"They disagree about the {answer.words}: from {first} ({lowest}) to {last} ({highest}). "
        "Its interval does not include this doubt about the family."
    )
