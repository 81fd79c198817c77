"""Fits in order of merit, as `compare` returns them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from likeliest._stored import Stored
from likeliest.errors import FitError
from likeliest.fitting.result import Fit, flattened
from likeliest.wording import HasSummary, Page, Table, listed, shown

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

    from likeliest.plotting.canvas import PlotAxes, PlotPath

CRITERIA = ("aic", "aicc", "bic")


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Stored, HasSummary):
    """Fits from best to worst, and the families that failed with their reasons.

    Index it by a family's name or by place, or iterate over its fits.

    Attributes
    ----------
    fits : sequence of Fit
        In the order of their scores.
    failures : mapping
        For each family that has no fit, the reason.
    criterion : str
        "aic", "aicc" or "bic".
    note : str
        The allowances that the scores make, in words.
    scores : sequence of float
        What the fits are ranked by. It is empty if that is the plain criterion.

    Examples
    --------
    >>> import likeliest as lk
    >>> ranking = lk.compare([0, 1, 1, 2, 2, 2, 3, 3, 4, 6], ["geometric", "poisson"])
    >>> [fit.family for fit in ranking]
    ['poisson', 'geometric']
    """

    fits: Sequence[Fit]
    failures: Mapping[str, str]
    criterion: str = "aic"
    note: str = ""
    scores: Sequence[float] = ()

    _state_keys = ("fits", "failures", "criterion", "note", "scores")

    @property
    def best(self) -> Fit:
        """The fit with the least score."""
        if not self.fits:
            reasons = " ".join(list(self.failures.values())[:3])
            raise FitError(f"No family could be fitted. {reasons}")
        return self.fits[0]

    def __getitem__(self, family: str | int) -> Fit:
        if isinstance(family, int):
            return self.fits[family]
        if family in self.failures:
            raise FitError(self.failures[family])
        return {fit.family: fit for fit in self.fits}[family]

    def __iter__(self) -> Iterator[Fit]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    def rows(self) -> list[dict[str, Any]]:
        """The ranking as plain values.

        Returns
        -------
        list of dict
            One for each family, best first, with its criteria, `score`, `delta` from the best
            score, and Akaike `weight`. Families that failed come last, with their `error`.
        """
        scores = list(self.scores) or [getattr(fit, self.criterion) for fit in self.fits]
        gaps = np.array([0.0 if score == scores[0] else score - scores[0] for score in scores])
        weights = np.exp(-gaps / 2) / np.exp(-gaps / 2).sum()
        ranked = [
            {"family": fit.family, "loglik": fit.loglik}
            | {name: getattr(fit, name) for name in CRITERIA}
            | {"score": score, "delta": float(gap), "weight": float(weight)}
            | {"params": _in_words(fit), "boundary": fit.boundary, "error": None}
            for fit, score, gap, weight in zip(self.fits, scores, gaps, weights, strict=True)
        ]
        blank = dict.fromkeys(ranked[0] if ranked else ())
        failed = [blank | {"family": name, "error": why} for name, why in self.failures.items()]
        return ranked + failed

    def table(self) -> "pl.DataFrame":
        """`rows` as a data frame."""
        import polars as pl

        return pl.DataFrame(self.rows(), infer_schema_length=None)

    def summary(self) -> Page:
        """The ranking as a table, and under it what failed."""
        figures = ["loglik", self.criterion, *(["score"] if self.scores else [])]
        rows = []
        for row in self.rows()[: len(self.fits)]:
            scores = [row[name] for name in figures]
            standing = round(row["delta"], 2), round(row["weight"], 3)
            estimates = f"{row['params']} (boundary)" if row["boundary"] else row["params"]
            rows.append([row["family"], *scores, *standing, estimates])
        header = ["family", *figures, "delta", "weight", "estimates"]
        failed = list(self.failures.values())
        if self.fits and len(failed) > 1:  # many reasons would bury the answer
            names = listed(self.failures, len(failed))
            failed = [f"No fit for {names}. Fit one by itself to see why."]
        return Page.of(Table(header, rows), *self.note.splitlines(), *failed)

    def plot(
        self,
        kind: str = "density",
        path: "PlotPath" = None,
        ax: "PlotAxes" = None,
        *,
        families: Iterable[str] | None = None,
        level: float | None = 0.95,
        paper: str | None = None,
        per_year: float | None = None,
    ) -> "Figure":
        """The best families over the data, on shared axes. The first has a band.

        Parameters
        ----------
        kind : str, default "density"
            As in `Fit.plot`, except "profile", "posterior" and "wireframe".
        families : iterable of str, optional
            The names of those to draw. By default, the best four.
        path, ax, level, paper, per_year : optional
            As in `Fit.plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from likeliest.fitting.plots.figures import families_figure

        fits = self.fits[:4] if families is None else [self[name] for name in families]
        return families_figure(fits, kind, path, ax, level=level, paper=paper, per_year=per_year)


def _in_words(fit: Fit) -> str:
    return ", ".join(f"{name} {shown(value)}" for name, value in flattened(fit.params))
