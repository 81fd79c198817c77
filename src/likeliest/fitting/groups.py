"""The fits of many groups."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from likeliest._data.columns import Labels
from likeliest._data.observations import Frame
from likeliest._numerics.arrays import Mask
from likeliest._numerics.caching import cached
from likeliest._progress import tracked
from likeliest._stored import Stored
from likeliest.errors import FitError
from likeliest.fitting.inference.interval import Interval, Side
from likeliest.fitting.inference.quantity import Function
from likeliest.fitting.result import Fit, flattened
from likeliest.wording import HasSummary, Page, Table, counted

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

    from likeliest.plotting.canvas import PlotAxes, PlotPath


class Fits(Stored, HasSummary, Mapping[Any, Fit]):
    """What `fit` returns with `by`: a mapping from each group's label to its `Fit`.

    A group with no estimate is skipped in iteration, and raises its reason if it is asked for.

    Attributes
    ----------
    labels : numpy.ndarray
        Of all the groups, in sorted order.
    failures : dict
        Why each group without an estimate has none.
    missing : int
        The number of rows that have no label.
    by : tuple of str
        The columns, where each label is a tuple of theirs.
    column : str or None
        The name of the one column of labels, if it has one.

    Examples
    --------
    >>> import likeliest as lk
    >>> fits = lk.fit([1, 3, 4, 8], "poisson", by=["a", "a", "b", "b"])
    >>> fits["b"].params
    {'rate': 6.0}
    >>> fits.table()["rate"].to_list()
    [2.0, 6.0]
    """

    by: tuple[str, ...] = ()
    column: Any = None

    def __init__(
        self,
        labels: Labels,
        build: Callable[[int], Fit],
        failures: Mapping[int, str],
        missing: int = 0,
        columns: Callable[[], dict[str, Any]] | None = None,
    ) -> None:
        self.labels = labels
        self.missing = missing
        self._build = build
        self._reasons = failures
        self._columns = columns
        self._built: dict[int, Fit] = {}

    @classmethod
    def _of_each(
        cls, labels: Labels, fit_one: Callable[[int], Fit], missing: int, sure: Mask | None
    ) -> Self:
        """One fit for each group. Those that are `sure` to exist are built when asked for."""

        def quietly(group: int) -> Fit:
            with np.errstate(all="ignore"):
                return fit_one(group)

        if not len(labels):
            raise FitError("There is nothing to fit, as no row has a group.")
        now = np.ones(len(labels), bool) if sure is None else ~sure
        now[np.flatnonzero(~now)[:1]] = True  # bad settings must be refused at once
        built, reasons = {}, {}
        for group in tracked(np.flatnonzero(now).tolist(), "groups"):
            try:
                built[group] = quietly(group)
            except FitError as problem:
                reasons[group] = str(problem)
        if sure is not None and sure[list(reasons)].any():
            return cls._of_each(labels, fit_one, missing, None)
        fits = cls(labels, quietly, reasons, missing)
        fits._built = built
        return fits

    @property
    def failures(self) -> dict[Any, str]:
        """Why each group without an estimate has none."""
        labels = self.labels.tolist()
        return {labels[place]: reason for place, reason in sorted(self._reasons.items())}

    def __getitem__(self, label: Any) -> Fit:
        place = self._places[label]
        if place in self._reasons:
            raise FitError(f"Group {label!r} has no estimate: {self._reasons[place]}")
        if place not in self._built:
            self._built[place] = self._build(place)
        return self._built[place]

    def __iter__(self) -> Iterator[Any]:
        return (label for label, place in self._places.items() if place not in self._reasons)

    def __len__(self) -> int:
        return len(self.labels) - len(self._reasons)

    def __contains__(self, label: object) -> bool:
        return label in self._places and self._places[label] not in self._reasons

    def table(self) -> "pl.DataFrame":
        """All the fits in one table.

        Returns
        -------
        polars.DataFrame
            A row per group: the estimates, their errors, loglik, and the reason for any failure.
        """
        return self._table(None)

    def _table(self, most: int | None) -> "pl.DataFrame":
        """That of the first groups, so that no others need be built."""
        import polars as pl

        labels = self.labels[:most].tolist()
        every = self._columns() if self._columns else self._collected(labels)
        columns = {name: each[:most] for name, each in every.items()}
        reasons = list(map(self._reasons.get, range(len(labels))))
        boundary = pl.Series("boundary", list(columns.pop("boundary")), dtype=pl.String)
        numbers = [pl.Series(name, np.array(each, float)) for name, each in columns.items()]
        if failed := [place for place in self._reasons if place < len(labels)]:
            numbers = [each.scatter(failed, None) for each in numbers]
        figures = [*numbers, boundary, pl.Series("error", reasons, pl.String)]
        groups = [pl.Series("group", labels, strict=False)] if not self.by else []
        for place, name in enumerate(self.by):
            clashes = any(name == each.name for each in (*groups, *figures))
            parts = [label[place] for label in labels]
            groups.append(
                pl.Series(f"{name}_{place + 1}" if clashes else name, parts, strict=False)
            )
        return pl.DataFrame([*groups, *figures])

    def summary(self, most: int | None = 30) -> Page:
        """The table, for a terminal or a notebook.

        Parameters
        ----------
        most
            How many groups to show, or None for all.

        Returns
        -------
        Page
        """
        table = self._table(most)
        table = table.select(column for column in table if column.null_count() < len(table))
        failed = f"; {counted(len(self._reasons), 'has', 'have')} no estimate"
        notes = [f"{counted(len(self.labels), 'group')}{failed if self._reasons else ''}."]
        if self.missing:
            notes.append(f"{counted(self.missing, 'row')} with no group left out.")
        models = (getattr(fit.distribution, "model", None) for fit in self._built.values())
        notes += dict.fromkeys(note for model in models for note in getattr(model, "notes", ()))
        return Page.of(Table(table.columns, table.rows()), *notes)

    def interval(
        self,
        param: str | Function | None = None,
        *,
        quantile: ArrayLike | None = None,
        function: Function | None = None,
        at: Frame | None = None,
        level: float = 0.95,
        side: Side = "both",
        method: Literal["profile", "wald", "bootstrap"] | None = None,
        replicates: int = 1999,
        seed: int = 0,
    ) -> dict[Any, Interval]:
        """Each group's confidence interval. Those by profile are found together, in one batch.

        Parameters
        ----------
        param, quantile, function, at, level, side, method, replicates, seed : optional
            As in `Fit.interval`.

        Returns
        -------
        dict
            An `Interval` by label. If only some groups have none, their ends are NaN, and their
            `method` gives the reason.

        Examples
        --------
        >>> import likeliest as lk
        >>> fits = lk.fit([1, 3, 4, 8], "poisson", by=["a", "a", "b", "b"])
        >>> fits.interval("rate")["b"]
        95% profile interval (3.21296, 10.063)
        """
        from likeliest.fitting.group_intervals import intervals_of

        quantity = {"param": param, "quantile": quantile, "function": function, "at": at}
        how = {"level": level, "side": side, "method": method, "replicates": replicates}
        found = intervals_of(list(self.values()), **quantity, **how, seed=seed)
        return dict(zip(self, found, strict=True))

    def plot(
        self,
        kind: str | None = None,
        path: "PlotPath" = None,
        ax: "PlotAxes" = None,
        *,
        groups: Iterable[Any] | None = None,
        level: float | None = 0.95,
        paper: str | None = None,
        per_year: float | None = None,
    ) -> "Figure":
        """The groups on shared axes, each over its data. Up to four have bands.

        Fits with covariates have a panel each, and take the kinds of `RegressionFit.plot`.

        Parameters
        ----------
        kind : str, optional
            As in `Fit.plot`, except "profile" and "wireframe". By default "cdf", or with
            covariates "quantiles".
        groups : iterable, optional
            The labels of those to draw. By default, the first twelve.
        path, ax, level, paper, per_year : optional
            As in `Fit.plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from likeliest.fitting.plots.figures import groups_figure

        return groups_figure(
            self, groups, kind, path, ax, level=level, paper=paper, per_year=per_year
        )

    def _to_state(self) -> dict[str, Any]:
        """The results without the data, as a file or a pickle keeps them."""
        return {
            "labels": self.labels,
            "fits": [self.get(label) for label in self._places],
            "reasons": dict(self._reasons),
            "missing": self.missing,
            "by": self.by,
            "column": self.column,
        }

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        """The fits that `_to_state` describes."""
        fits = cls(state["labels"], state["fits"].__getitem__, state["reasons"], state["missing"])
        fits.by, fits.column = state.get("by", ()), state.get("column")
        return fits

    def get(self, label: Any, default: Any = None) -> Any:
        """Look up a group that may have no fit.

        Parameters
        ----------
        label
            The group's label.
        default
            What to return if it is unknown or has no estimate.

        Returns
        -------
        Fit
        """
        return default if label not in self else self[label]  # noqa: SIM401

    def __reduce__(self) -> tuple[Any, ...]:
        return Fits._from_state, (self._to_state(),)

    @cached
    def _places(self) -> dict[Any, int]:
        return {label: place for place, label in enumerate(self.labels.tolist())}

    def _collected(self, labels: list[Any]) -> dict[str, Any]:
        rows = [_row(self[label]) if label in self else {} for label in tracked(labels, "groups")]
        names = dict.fromkeys(["n", *(name for row in rows for name in row), "boundary"])
        return {name: [row.get(name) for row in rows] for name in names}


def _row(fit: Fit) -> dict[str, Any]:
    errors = {f"{name}_se": value for name, value in flattened(fit.se)}
    figures = {
        "loglik": fit.loglik,
        "aic": fit.aic,
        "missing": fit.missing,
        "boundary": fit.boundary,
    }
    return {"n": fit.n} | dict(flattened(fit.params)) | errors | figures
