"""Rows that sum up the others, as spreadsheets put them below a table or its sections.

A row is left out only if its label says what it is, its numbers bear that out, and so do those of
every other row with that label. Running sums make that the same at any depth of a file.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from likeliest._numerics.arrays import Floats, Mask
from likeliest.io.tables.cells import as_text
from likeliest.io.tables.numbers import decimal_evidence, holds_numbers, rough_numbers
from likeliest.io.tables.raw import LINE, Request

_STATISTICS = {
    "sum": r"(grand |sub[ -]?)?totals?|sum",
    "mean": r"(grand )?(average|mean|avg)",
    "median": "median",
    "sd": r"(std?|standard)[ .]*(dev(iation)?)?|sd|s\.d",
    "variance": "var(iance)?",
    "least": "min(imum)?",
    "most": "max(imum)?",
    "count": "count|n",
}
_NAMED = {
    "sum": r"[^\n]{1,40} (sub)?total|(sub)?total [^\n]{1,40}",
    "mean": r"[^\n]{1,40} (average|mean)",
}
_LABELS = {
    name: "|".join(filter(None, (words, _NAMED.get(name)))) for name, words in _STATISTICS.items()
}
_ANY_WORD = rf"(?i)(?-u:\b)({'|'.join(_STATISTICS.values())})(?-u:\b)"
_MOST_WITNESSES, _MOST_LABELS, _FIRST_COLUMNS = 6, 3, 30
_REMEDY = "Delete it if it sums up other rows, or give --exact-labels if it is data"


class Totals:
    """`first` is the first batch, as text. It shows which columns hold labels or numbers."""

    def __init__(self, first: pl.DataFrame, request: Request) -> None:
        self._say = request.say
        width = first.width - 1
        active = width > 1 and not request.every_row and not request.dialect.exact_labels
        top = first.head(200)
        places = range(min(width, _FIRST_COLUMNS) if active else 0)
        filled = [i for i in places if as_text(top[str(i)]).count()]
        numeric = [i for i in filled if holds_numbers(top[str(i)])]
        # The first column may number the rows, and is where a total's label stands even so.
        witnesses = [i for i in numeric if i != filled[0]][-_MOST_WITNESSES:] or numeric
        words = [i for i in filled[1:] if i not in numeric]
        self._labels = [*filled[:1], *words][:_MOST_LABELS] if witnesses else []
        mark = request.dialect.decimal
        self._marks = {i: mark or decimal_evidence(top[str(i)]) for i in witnesses}
        self.floats = {i for i in numeric if self._marks.get(i, mark) != ","}  # may come parsed

        self._data = set[str]()  # labels that have shown themselves to be classes
        self._dropped: dict[str, int] = {}  # the first line of each of the others
        self._center = np.nan_to_num(self._values(top.head(1))[:, :1].sum(axis=1))
        # Counts, sums and sums of squares about the center: of all rows, and before this section.
        self._above = self._before = np.zeros((3, len(witnesses)))
        self._least = np.full(len(witnesses), np.inf)
        self._most = -self._least

    def places(self, wanted: Sequence[int], text: str, last: bool) -> list[int]:
        """The columns to read: with those of labels only if a total may lie in this text."""
        places = {*wanted, *self._marks}
        unread = set(self._labels) - places
        if unread and (last or pl.Series([text]).str.contains(_ANY_WORD)[0]):
            places |= unread
        return sorted(places)

    def left_out(self, batch: pl.DataFrame, last: bool) -> pl.DataFrame:
        """A batch without its totals."""
        if not self._labels or batch.is_empty():
            return batch
        values = self._values(batch)
        called = self._called(batch)
        while len(called):
            called = self._judged(called, values, last)
            data = called.filter(~pl.col("sound").all().over("label"))
            if data.is_empty():
                break
            self._refuse_doubtful(called)
            self._data.update(data["label"])
            called = called.filter(~pl.col("label").is_in(self._data))

        kept = np.ones(len(batch), bool)
        kept[called["row"].to_numpy()] = False
        if last and kept[-1]:
            self._refuse_nameless(batch, values[:, kept])
        if called.is_empty():
            self._add(values)
            return batch
        section = called["row"][-1]
        self._add(values[:, :section][:, kept[:section]])
        self._before = self._above
        self._add(values[:, section + 1 :])
        self._dropped = dict(called["label", LINE].reverse().iter_rows()) | self._dropped
        lines = ", ".join([*map(str, called[LINE][:10]), *["..."][: len(called) > 10]])
        self._say(f"Left out line{'s' * (len(called) > 1)} {lines}, summing up the others.")
        return batch.filter(kept)

    def _values(self, batch: pl.DataFrame) -> Floats:
        """The numbers that bear witness, with a row for each column."""
        columns = [rough_numbers(batch[str(i)], mark).to_numpy() for i, mark in self._marks.items()]
        values = np.array(columns).reshape(len(columns), len(batch))
        values[np.abs(values) > 1e100] = np.nan
        return values

    def _terms(self, values: Floats) -> tuple[Mask, Floats, Floats]:
        known = ~np.isnan(values)
        shifted = np.where(known, values - self._center[:, None], 0)
        return known, shifted, shifted**2

    def _sums_with(self, values: Floats) -> Floats:
        sums: Floats = np.array([each.sum(axis=1) for each in self._terms(values)])
        return sums + self._above

    def _add(self, values: Floats) -> None:
        self._above = self._sums_with(values)
        self._least = np.fmin(self._least, np.fmin.reduce(values, axis=1, initial=np.inf))
        self._most = np.fmax(self._most, np.fmax.reduce(values, axis=1, initial=-np.inf))

    def _called(self, batch: pl.DataFrame) -> pl.DataFrame:
        """The rows whose label names a statistic, and has not been seen on data."""
        texts = [str(i) for i in self._labels if batch.schema.get(str(i)) == pl.String]
        pattern = rf"(?i)^\s*({'|'.join(_LABELS.values())})[\s:.]*$"
        named = []
        for name in texts:
            words = batch[name].filter(batch[name].str.contains("[a-zA-Z]")).unique()
            if found := words.filter(words.str.contains(pattern)).to_list():
                named.append(pl.when(pl.col(name).is_in(found)).then(name))
        label = pl.coalesce(*named, pl.lit(None, pl.String)).alias("label")
        rows = batch.select(LINE, label).with_row_index("row").drop_nulls()
        rows = rows.with_columns(pl.col("label").str.strip_chars(" :.").str.to_lowercase())
        return rows.filter(~pl.col("label").is_in(self._data))

    def _judged(self, called: pl.DataFrame, values: Floats, last: bool) -> pl.DataFrame:
        """The same rows, and whether each is sound as a summary of those that are not called so."""
        rows = called["row"].to_numpy().astype(np.intp)
        own, data = values[:, rows], values.copy()
        data[:, rows] = np.nan
        above = (
            self._above[..., None] + np.array(self._terms(data), float).cumsum(axis=2)[..., rows]
        )
        # Summaries that follow each other are of the same section.
        block = np.cumsum(np.diff(rows, prepend=-2) > 1) - 1
        starts = np.concatenate([self._before[..., None], above], axis=2)
        section = above - starts[..., np.searchsorted(block, block)]
        closing = last & (rows + np.arange(len(rows))[::-1] == values.shape[1] - 1)

        labels = called["label"]
        kinds = {k: labels.str.contains(f"^({it})$").to_numpy() for k, it in _LABELS.items()}
        excel = labels.str.contains(".total$").to_numpy()  # as in A Total, even of a single row
        fits, near = np.zeros((2, *own.shape), bool)
        for sums in (section, above):
            fits |= self._fit(own, sums, kinds, excel, _rounding(own))
            near |= self._fit(own, sums, kinds, excel, np.full(own.shape, 0.5))
        fits |= kinds["least"] & (own == np.fmin(self._least, np.fmin.reduce(data, 1))[:, None])
        fits |= kinds["most"] & (own == np.fmax(self._most, np.fmax.reduce(data, 1))[:, None])

        once = labels.is_unique().to_numpy() & ~labels.is_in(self._dropped.keys()).to_numpy()
        bare = labels.str.contains(f"^({_STATISTICS['sum']})$").to_numpy()
        blank = np.isnan(own).all(axis=0)
        sound = _mostly(fits, own) | (bare & blank)
        repeated = len(np.unique(block[kinds["mean"]])) > 1
        # Only a sum is hard to hit by chance. The rest must close the table, or every section.
        sound &= kinds["sum"] | (closing & once) | (kinds["mean"] & repeated)
        weak = kinds["least"] | kinds["most"] | kinds["count"]
        together = closing & once & ((sound & closing).sum() > (sound & closing & weak).any())
        sound = (sound & ~weak) | (together & (sound | ~(kinds["sum"] | kinds["mean"])))
        suspect = (bare & closing) | (kinds["mean"] & closing & _mostly(near, own))
        suspect |= excel & bool(self._dropped or (sound & kinds["sum"]).any())
        return called.with_columns(sound=sound, suspect=suspect & once)

    def _fit(
        self, own: Floats, sums: Floats, kinds: dict[str, Mask], excel: Mask, slack: Floats
    ) -> Mask:
        """Which cells are what their row's label says, of the rows that have these sums."""
        n, shifted, squares = sums
        with np.errstate(all="ignore"):
            mean = self._center[:, None] + shifted / n
            scatter = squares - shifted**2 / n
            variances = scatter / (n - 1), scatter / n
            spread = (n > 2) & (scatter > 1e-12 * squares)
            total = np.abs(own - n * mean) <= 2e-3 * np.abs(own)
            others = kinds["mean"] & (np.abs(own - mean) <= slack)
            # A median cannot be had from sums, but it lies within one deviation of the mean.
            others |= kinds["median"] & ((own - mean) ** 2 <= variances[0])
            for variance in variances:
                others |= kinds["sd"] & (np.abs(own - np.sqrt(variance)) <= slack)
                others |= kinds["variance"] & (np.abs(own - variance) <= slack)
        counts = kinds["count"] & (own == n)
        return np.asarray((kinds["sum"] & total & ((n > 1) | excel)) | (spread & others) | counts)

    def _refuse_doubtful(self, called: pl.DataFrame) -> None:
        """A label must not stand for totals in some rows and for data in others."""
        sound = pl.col("sound")
        mixed = (sound.sum() > 1).over("label") & (sound.mean() > 0.5).over("label")
        dropped = pl.col("label").is_in(self._dropped.keys())
        doubtful = called.filter(~sound & (pl.col("suspect") | mixed | dropped))
        if len(doubtful):
            raise ValueError(
                f"Line {doubtful[LINE][0]} is called {doubtful['label'][0]!r}, but its numbers do "
                f"not quite bear that out. {_REMEDY}."
            )

    def _refuse_nameless(self, batch: pl.DataFrame, values: Floats) -> None:
        if as_text(batch[str(self._labels[0])].tail(1), [""]).count():
            return
        n, shifted, _ = self._sums_with(values[:, :-1])
        own = values[:, -1]
        fits = (n > 2) & np.isclose(own, n * self._center + shifted, rtol=1e-9, atol=0)
        if _mostly(fits[:, None], own[:, None])[0]:
            raise ValueError(
                f"Line {batch[LINE][-1]} has no name, and is the sum of the values above it. "
                f"{_REMEDY}."
            )


def _mostly(fits: Mask, own: Floats) -> Mask:
    """Whether at least half of each row's numbers fit, and not just its zeros."""
    most = 2 * fits.sum(axis=0) >= (~np.isnan(own)).sum(axis=0)
    return np.asarray(most & (fits & (own != 0)).any(axis=0))


def _rounding(values: Floats) -> Floats:
    """Half a unit of each number's last decimal. A whole number is taken as exact."""
    slack = 1e-9 * np.abs(values)
    for decimals in range(8, 0, -1):
        slack = np.where(np.round(values, decimals) == values, 0.5001 * 10.0**-decimals, slack)
    return np.where(np.round(values) == values, 1e-9 * np.abs(values), slack)
