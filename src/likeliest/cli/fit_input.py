"""From the options of `likeliest fit` and its file to the arguments of `fit`."""

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from likeliest._data.limits import limit_ranges
from likeliest._data.observations import censored, right_censored
from likeliest.cli.detects import Detects
from likeliest.cli.events import Events, Responses, as_indicator
from likeliest.cli.options import number
from likeliest.cli.output import with_progress
from likeliest.cli.peaks import Peaks
from likeliest.cli.terminal import repeated
from likeliest.distributions.catalogue import family_named
from likeliest.distributions.normal_inverse_gamma import NormalInverseGamma
from likeliest.distributions.normal_inverse_wishart import NormalInverseWishart
from likeliest.fitting.dispatch import fit
from likeliest.fitting.ranking.comparison import compare
from likeliest.fitting.specs import BANDWIDTH_RULES, MOST_COMPONENTS, kde, mixture, specified
from likeliest.io.spool import changed, spooled
from likeliest.io.tables import CellKind, Dialect, TableFile, Warn, signs_of
from likeliest.wording import counted

if TYPE_CHECKING:
    from likeliest.cli.fit_covariates import Predictors

_UPPER, _FLAGS, _LINE = "\x00upper", "\x00flags", "\x00line of event"
_NUMBER = re.compile(r"(?i)[-+]?([\d.]+(e[-+]?\d+)?|inf)")


@dataclass(frozen=True)
class Roles:
    """Which column is what."""

    values: list[str]
    by: list[str]
    weights: str | None
    event: Events | None
    detects: Detects | None
    upper: str | None
    truncation: tuple[str | None, str | None]
    peaks: Peaks | None
    predictors: "Predictors | None"
    successes: list[str]  # the marks that count as 1, in a Bernoulli response

    def __post_init__(self) -> None:
        censoring = {"--event": self.event, "--detected": self.detects, "--upper": self.upper}
        given = [flag for flag, role in censoring.items() if role]
        if self.peaks:
            given += ["--threshold", *(["--truncate-below"] if self.truncation[0] else [])]
        if len(given) > 1:
            raise ValueError(f"Give {given[0]} or {given[1]}, not both.")
        if given and len(self.values) > 1:
            raise ValueError(f"{given[0]} is for one --column, not several.")


def fixed_values(given: dict[str, str]) -> dict[str, float | str]:
    """Each a number, or the name of a column that holds one for each row."""
    return {name: float(text) if _NUMBER.fullmatch(text) else text for name, text in given.items()}


def families(
    names: list[str], components: str | None, covariance: str, bandwidth: str, columns: int
) -> Any:
    """None, "counts" or "continuous", or a list of families. Mixed ones are joined by +."""
    if bandwidth != "scott" and "kde" not in names:
        raise ValueError("--bandwidth is for a kernel density. Give --family kde too.")
    if components is not None:
        ends = re.fullmatch(r"(\d+)(?:\s*-\s*(\d+))?", components.strip())
        least, most = (int(ends[1]), int(ends[2] or ends[1])) if ends else (0, 0)
        if not 1 <= least <= most <= MOST_COMPONENTS:
            raise ValueError(
                f"--components takes a number from 1 to {MOST_COMPONENTS}, or a range such as 1-4, "
                f"not {components!r}."
            )
        counts = range(least, most + 1)
        names = names or ["multivariate_normal" if columns > 1 else "normal"]
        return [mixture(name, counts, covariance=covariance) for name in names]
    if covariance != "full" and not any("+" in name for name in names):
        raise ValueError("--covariance is for a mixture of normals. Give --components too.")
    if not names:
        return None
    if kinds := [name for name in names if name in ("counts", "continuous")]:
        if len(names) > 1:
            raise ValueError(f"--family {kinds[0]} stands for several families. Give it alone.")
        return kinds[0]
    width = bandwidth if bandwidth in BANDWIDTH_RULES else number(bandwidth, "--bandwidth")
    return [_family(name, covariance, width) for name in names]


def _family(name: str, covariance: str, bandwidth: str | float) -> Any:
    if name == "kde":
        return kde(bandwidth)
    if "+" in name:
        return mixture(name.split("+"), covariance=covariance)
    return specified(name)


def priors(given: dict[str, str]) -> dict[Any, Any] | None:
    """Each text is a family's name with literal arguments. Nothing in it is run."""
    joint = {kind.name: kind for kind in (NormalInverseGamma, NormalInverseWishart)}
    found = {}
    covered = set[str]()
    for name, text in given.items():
        try:
            call: Any = ast.parse(text, mode="eval").body
            kind = joint.get(call.func.id) or family_named(call.func.id)
            keywords = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
            density = kind(*map(ast.literal_eval, call.args), **keywords)
        except (SyntaxError, AttributeError, TypeError, ValueError) as problem:
            raise ValueError(
                f"Cannot read the prior {text!r} ({problem}). Write it like gamma(shape=2, rate=1)."
            ) from None
        names = tuple(map(str.strip, name.split(",")))
        if twice := covered.intersection(names):
            raise ValueError(repeated(f"--prior {min(twice)}"))
        covered.update(names)
        found[names if len(names) > 1 else name] = density
    return found or None


@contextmanager
def opened(
    path: str, dialect: Dialect, roles: Roles, chosen: Any, scheduler: str | None, say: Warn
) -> Iterator[tuple[dict[str, Any], Any]]:
    """The per-row arguments of a fit, and the families, which the data may settle."""
    marks = roles.event or roles.detects
    event = marks.column if marks else None
    ends = [end for end in roles.truncation if end and not _NUMBER.fullmatch(end)]
    named = [*roles.values, *roles.by, *filter(None, (roles.weights, event, roles.upper)), *ends]
    table = TableFile(path, dialect, named, say)
    regression, columns = roles.predictors.read(table) if roles.predictors else ({}, {})
    named += [name for name, _ in columns.values()]
    values = [table.find(name) for name in roles.values] or [_only_column(table, named)]
    if chosen is None:
        chosen = _implied_family(table, values)
    responses = None
    plain = len(values) == 1 and not (marks or roles.upper or roles.peaks)
    if plain and is_bernoulli(chosen) and (roles.successes or table.kind(values[0]) == "label"):
        responses = Responses(values[0], roles.successes, "missing")
        columns[_LINE] = values[0], "line"
    kind = "text" if responses else _kind_of_values(table, values, roles, chosen)
    arguments = _arguments(table, roles, values, kind, columns) | regression
    x = arguments["x"]

    seen = _Seen()
    batches = with_progress(table.batches(columns), "Reading")
    if roles.detects:
        batches = map(partial(roles.detects.signed, x, _FLAGS), batches)
    if roles.peaks:
        by = [arguments["by"]] if len(roles.by) == 1 else arguments["by"] or []
        if regression.get("covariates"):
            roles.peaks.depend_on(regression["covariates"])
        batches = map(partial(roles.peaks.kept, x, arguments["weights"], by), batches)
        arguments["truncation"][0] = roles.peaks.threshold
    if kind == "limits":
        batches = map(partial(seen.note, x), batches)
    if roles.by:
        batches = _noting_no_group(batches, arguments["by"], say)
    if roles.event:
        batches = map(partial(roles.event.coded, x.first, x.second, _LINE), batches)
    if responses:
        batches = map(partial(responses.coded, _LINE, x, _LINE), batches)
    with spooled(batches, scheduler) as source:
        if roles.peaks:
            roles.peaks.regress(arguments["weights"], arguments["by"])
        if responses:
            source = changed(source, partial(as_indicator, x, responses.meanings(say)))
        if roles.event:
            source = changed(source, partial(as_indicator, x.second, roles.event.meanings(say)))
        if roles.detects:
            roles.detects.check()
        if seen.limits:
            if chosen is None:
                chosen = "counts" if seen.whole and seen.zero else "continuous"
            source = changed(source, partial(_as_ranges, x))
            arguments["x"] = censored(x, _UPPER)
            say(
                f"{seen.limits:,} of the values are limits such as <0.5, and are fitted as "
                "censored."
            )
        yield arguments | {"table": source}, chosen


def run(arguments: dict[str, Any], chosen: Any, criterion: str) -> Any:
    """One family is fitted; any other number are ranked."""
    if isinstance(chosen, list) and len(chosen) == 1:
        return fit(family=chosen[0], **arguments)
    return compare(families=chosen, criterion=criterion, **arguments)


def is_bernoulli(chosen: Any) -> bool:
    """Whether that is the one family, so that the values may be words such as yes and no."""
    return isinstance(chosen, list) and [getattr(it, "name", "") for it in chosen] == ["bernoulli"]


def _implied_family(table: TableFile, values: list[str]) -> list[Any] | None:
    """The family for several columns or for labels. For one column of numbers, none yet."""
    if len(values) > 1:
        return [specified("multivariate_normal")]
    if table.kind(values[0]) == "label":
        return [specified("categorical")]
    return None


def _kind_of_values(table: TableFile, values: list[str], roles: Roles, chosen: Any) -> CellKind:
    if isinstance(chosen, list) and getattr(chosen[0], "name", "") == "categorical":
        return "label"
    plain = roles.event or roles.upper or roles.peaks or table.kind(values[0]) == "duration"
    if roles.detects or (len(values) == 1 and not plain):
        return "limits"
    return "number"


def _arguments(
    table: TableFile,
    roles: Roles,
    values: list[str],
    kind: CellKind,
    columns: dict[str, tuple[str, CellKind]],
) -> dict[str, Any]:
    """The per-row arguments as keys. The column and kind of cell of each are added to `columns`."""

    def column(name: str | None, kind: CellKind) -> str | None:
        if name is None:
            return None
        name = table.find(name)
        if kind in ("number", "limits") and table.kind(name) == "date":
            raise ValueError(
                f"Column {name!r} holds dates, which have no natural zero. Fit a column of the "
                "time since a start, or count each date with --family categorical."
            )
        if kind in ("number", "limits") and table.kind(name) == "duration":
            table.say(f"The durations in column {name!r} count in days.")
        key = name
        while key in columns:  # a column may have several roles
            key += " "
        columns[key] = name, kind
        return key

    keys = [column(name, kind) for name in values]
    x: Any = keys[0] if len(keys) == 1 else keys
    if roles.detects:
        columns[_FLAGS] = table.find(roles.detects.column), "text"
    if roles.event:
        x = right_censored(x, str(column(roles.event.column, "text")))
        columns[_LINE] = roles.event.column, "line"
    elif roles.upper:
        x = censored(x, str(column(roles.upper, "number")))
    ends = [
        float(end) if end and _NUMBER.fullmatch(end) else column(end, "number")
        for end in roles.truncation
    ]
    weights = column(roles.weights, "number")
    groups = [column(name, "label") for name in roles.by]
    by = groups if len(groups) > 1 else next(iter(groups), None)
    return {"x": x, "weights": weights, "by": by, "truncation": ends}


def _noting_no_group(
    batches: Iterator[pl.DataFrame], by: str | list[str], say: Warn
) -> Iterator[pl.DataFrame]:
    count = 0
    for batch in batches:
        count += batch.select(pl.any_horizontal(pl.selectors.by_name(by).is_null()).sum()).item()
        yield batch
    if count:
        say(f"Left out {counted(count, 'row')} with no group.")


@dataclass
class _Seen:
    """What has gone by in a column that may hold limits such as <0.5."""

    limits: int = 0
    whole: bool = True
    zero: bool = False

    def note(self, name: str, batch: pl.DataFrame) -> pl.DataFrame:
        values = batch[name].drop_nans()
        self.limits += batch[signs_of(name)].count()
        self.whole = self.whole and (values == values.abs().floor()).all()
        self.zero = self.zero or (values == 0).any()
        return batch


def _as_ranges(name: str, batch: pl.DataFrame) -> pl.DataFrame:
    signs = batch[signs_of(name)].fill_null("").to_numpy()
    lower, upper = limit_ranges(batch[name].to_numpy(), signs)
    return batch.with_columns(pl.Series(name, lower), pl.Series(_UPPER, upper))


def _only_column(table: TableFile, taken: list[str]) -> str:
    left = [name for name in table.names if name not in map(table.find, taken)]
    if len(left) > 1:  # a first column with no name is the index that pandas writes
        left = [name for name in left if name != "column 1" and not table.holds_identifiers(name)]
    if len(left) > 1:
        left = [name for name in left if table.holds_numbers(name)]
    if len(left) != 1:
        raise ValueError(
            f"Say which column to fit, with --column. There are: {', '.join(table.names[:40])}."
        )
    return left[0]
