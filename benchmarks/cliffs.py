"""Cross a fit's features with what can be asked of it, and list the slowest combinations.

    python benchmarks/cliffs.py [--seconds 140] [--cap 30] [--seed 0] [WORD ...]

Each case is set against the same request of a plain Weibull fit of as many rows. There are more
cases than fit in a run, so they are taken in a random order, and another seed takes others on
other data. Words choose the cases whose names have them all. Commands run in this process, so
their start-up is left out. The cap on a case needs a Unix signal.
"""

import argparse
import contextlib
import io
import itertools
import random
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import polars as pl

import likeliest as lk
from likeliest.cli.app import app

SIZES = (100, 50_000)
FEATURES = ("censored", "truncated", "prior", "covariates", "groups", "mixture")
# The distribution that is drawn from, and the parameter that a prior is put on.
FAMILIES = {
    "weibull": (lk.Weibull(1.7, 10), "shape"),
    "lognormal": (lk.LogNormal(2, 0.6), "sdlog"),
    "gamma": (lk.Gamma(shape=3, rate=0.3), "shape"),
    "gev": (lk.GEV(loc=10, scale=2, shape=0.1), "scale"),
    "weibull3": (lk.Weibull3(shape=2.5, scale=8, loc=3), "shape"),
    "student_t": (lk.StudentT(df=5, loc=20, scale=2), "df"),
    "negative_binomial": (lk.NegativeBinomial(mean=9, size=3), "size"),
}
LEVELS = np.linspace(0.01, 0.99, 100)


class OutOfTime(BaseException):
    """Raised in a case that has reached its cap."""


@dataclass(frozen=True)
class Case:
    """A family with some features, on so many rows."""

    family: str
    features: tuple[str, ...]
    rows: int
    seed: int

    def __str__(self) -> str:
        return ", ".join([self.family, *self.features, f"n={self.rows}"])

    def table(self) -> pl.DataFrame:
        rng, size = np.random.default_rng(self.seed), 2 * self.rows
        truth, load = FAMILIES[self.family][0], rng.normal(size=size)
        x = truth.sample(size, seed=rng).astype(float)
        if "mixture" in self.features:
            x *= rng.choice([1, 5], size)
        if "covariates" in self.features and not truth.discrete:
            x *= np.exp(0.1 * load)
        entry, stop = np.quantile(x, [0.1, 0.85]).round()
        groups = rng.integers(self.rows // 50, size=size)
        table = pl.DataFrame({"x": x, "load": load, "group": groups, "entry": entry, "seen": True})
        if "truncated" in self.features:
            table = table.filter(pl.col("x") >= entry)
        if "censored" in self.features:
            table = table.with_columns(seen=pl.col("x") < stop, x=pl.col("x").clip(None, stop))
        return table.head(self.rows)

    def arguments(self, table: pl.DataFrame) -> tuple[Any, Any, dict[str, Any]]:
        options = {
            "truncated": {"truncation": (table["entry"][0], None)},
            "prior": {"prior": {FAMILIES[self.family][1]: lk.Gamma(shape=2, rate=0.5)}},
            "covariates": {"covariates": ["load"]},
            "groups": {"by": "group"},
        }
        chosen = {key: it for each in self.features for key, it in options.get(each, {}).items()}
        x = lk.right_censored("x", "seen") if "censored" in self.features else "x"
        family = lk.mixture(self.family, 2) if "mixture" in self.features else self.family
        return x, family, chosen | {"table": table}

    def options(self, table: pl.DataFrame) -> list[str]:
        options = {
            "censored": ["--event", "seen"],
            "truncated": ["--truncate-below", "entry"],
            "prior": ["--prior", f"{FAMILIES[self.family][1]}=gamma(shape=2, rate=0.5)"],
            "covariates": ["--covariates", "load"],
            "groups": ["--by", "group"],
            "mixture": ["--components", "2"],
        }
        return ["--column", "x", *(word for each in self.features for word in options[each])]


def requests(case: Case, folder: Path) -> Iterator[tuple[str, Callable[[], Any]]]:
    """What can be asked of a case, by name. The first makes the fit that the others use."""
    table, found = case.table(), []
    x, family, options = case.arguments(table)
    has = set(case.features)
    at = {"at": {"load": 1.0}} if "covariates" in has else {}

    def one() -> Any:
        return next(iter(found[0].values())) if "groups" in has else found[0]

    def command(*more: str) -> None:
        table.write_parquet(file := folder / "rows.parquet")
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            app(["fit", str(file), *case.options(table), *more], standalone_mode=False)

    yield "fit", lambda: found.append(lk.fit(x, family, **options)) or str(found[0])
    if not found:
        return
    yield "interval", lambda: one().interval(quantile=0.9, **at)
    yield "band", lambda: one().interval(quantile=LEVELS, **at)
    yield "test", lambda: one().goodness_of_fit()
    yield "plot", lambda: (one() if at else found[0]).plot(path=folder / "plot.png")
    yield "save", lambda: lk.save(found[0], folder / "fit.lk")
    if "prior" in has or not has:  # the plain case needs a prior too
        prior = {FAMILIES[case.family][1]: lk.Gamma(shape=2, rate=0.5)}
        fit = one if has else lambda: lk.fit(x, family, **options, prior=prior)
        yield "posterior", lambda: fit().credible_interval(quantile=0.9, **at)
    if not has & {"prior", "mixture"}:
        yield "compare", lambda: lk.compare(x, **options)
    chosen = ["--family", case.family, *(["--at", "load=1"] if at else [])]
    yield "command", lambda: command(*chosen, "--quantile", "0.9")
    yield "command's means", lambda: command(*chosen, "--mean", "--tail-mean", "0.9")
    yield "command's report", lambda: command(*chosen, "--report", str(folder / "report.html"))


def timed(call: Callable[[], Any], clock: Callable[[], float], cap: float) -> tuple[float, str]:
    """The seconds that a call takes, up to the cap, and what went wrong in it."""
    timer = signal.ITIMER_PROF if clock is time.process_time else signal.ITIMER_REAL
    start, problem = clock(), ""
    try:
        signal.setitimer(timer, cap)
        call()
    except OutOfTime:
        problem = "stopped"
    except Exception as error:
        meant = isinstance(error, ValueError) and not isinstance(error, np.linalg.LinAlgError)
        problem = f"{'refused' if meant else 'CRASHED'}: {error!r:.150}"
    finally:
        signal.setitimer(timer, 0)
    return clock() - start, problem


def main() -> None:
    parser = argparse.ArgumentParser(description="The slowest combinations of a fit's features.")
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seconds", type=float, default=140)
    parser.add_argument("--cap", type=float, default=30, help="the most seconds for one case")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu", action="store_true", help="use CPU time, on a busy machine")
    parser.add_argument("--all", action="store_true", help="print every case as it ends")
    asked = parser.parse_args()
    clock = time.process_time if asked.cpu else time.perf_counter
    deadline = clock() + asked.seconds
    matplotlib.use("agg")

    def stop(*_: object) -> None:
        raise OutOfTime

    signal.signal(signal.SIGALRM, stop)
    signal.signal(signal.SIGPROF, stop)
    crossed = [each for count in range(3) for each in itertools.combinations(FEATURES, count)]
    crossed.remove(("covariates", "mixture"))  # which is refused
    cases = [Case(*each, asked.seed) for each in itertools.product(FAMILIES, crossed, SIZES)]
    cases = [case for case in cases if all(word in str(case) for word in asked.words)]
    random.Random(asked.seed).shuffle(cases)
    plain, results, done = {}, [], 0
    with tempfile.TemporaryDirectory() as folder:
        for rows in (SIZES[0], *SIZES):  # the first round pays for the imports
            for name, call in requests(Case("weibull", (), rows, asked.seed), Path(folder)):
                plain[name, rows] = max(timed(call, clock, asked.cap)[0], 1e-3)
        for case in itertools.takewhile(lambda _: clock() < deadline, cases):
            done += 1
            for name, call in requests(case, Path(folder)):
                seconds, problem = timed(call, clock, asked.cap)
                ratio = seconds / plain[name, case.rows]
                line = f"{seconds:7.2f} s {ratio:7.0f} x  {name}: {case}  {problem}"
                results.append((ratio, seconds, problem, line))
                if asked.all:
                    print(line, flush=True)
    print(f"{done} of {len(cases)} combinations. Those over 0.3 s, by time over the plain case's:")
    slow = [line for _, seconds, _, line in sorted(results, reverse=True) if seconds > 0.3]
    print(*slow[:30], sep="\n")
    failed = [line for *_, problem, line in results if problem not in ("", "stopped")]
    print("\nRefusals and crashes:", *failed, sep="\n")


if __name__ == "__main__":
    main()
