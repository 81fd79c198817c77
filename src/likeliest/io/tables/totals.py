"""Rows that sum up the others, as spreadsheets put them below a table or its sections.

A row is left out only if its label names a statistic and the numbers bear that out. One that looks
like a summary in just one of those ways stops the run. Running sums make that the same at any
depth of a file.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from likeliest._numerics.arrays import Floats, Integers, Mask
from likeliest.io.tables.cells import as_text, written
from likeliest.io.tables.footers import is_note
from likeliest.io.tables.numbers import decimal_evidence, holds_numbers, rough_numbers
from likeliest.io.tables.raw import LINE, Request

_TOTAL = (
    "(grand |sub[ -]?)?totals?|sum|all|overall|(ins)?gesamt|summe|totale|totaa?lt?|somme|suma"
    "|итого|合计|合計|总计"
)
_MEAN = "(grand )?(average|mean|avg)"
_SECTION_TOTAL = r"[^\n]{1,40} (sub)?total"  # as Excel writes them, even for a single row
_STATISTICS = {
    "sum": rf"{_TOTAL}|{_SECTION_TOTAL}|((sub)?total|sum of) [^\n]{{1,40}}",
    "mean": rf"{_MEAN}|all|overall|[^\n]{{1,40}} (average|mean)",
    "median": "median",
    "sd": r"(std?|standard)[ .]*(dev(iation)?)?|sd|s\.d",
    "variance": "var(iance)?",
    "unchecked": r"min(imum)?|max(imum)?|count|n|range|mode|cv|iqr|q[13]|s\.?e\.?m?"
    r"|(std?|standard)[ .]*err(or)?",
}
_ANY_STATISTIC = rf"(?i)^\s*({'|'.join(_STATISTICS.values())})[\s:.]*$"
_SUM_OR_MEAN = rf"(?i)(?-u:\b)({_TOTAL}|{_MEAN})(?-u:\b)"
_MOST_CHECKED_COLUMNS, _MOST_LABEL_COLUMNS, _FIRST_COLUMNS = 6, 3, 30
_SAMPLE_ROWS, _MOST_CLOSING_ROWS = 200, 20
_REMEDY = "Delete it if it sums up other rows, or give --exact-labels if it is data"


class Totals:
    """`first` is the first batch, as text. It shows which columns hold labels or numbers."""

    def __init__(self, first: pl.DataFrame, request: Request) -> None:
        self._say = request.say
        active = not request.every_row and not request.dialect.exact_labels
        self._top = top = first[:_SAMPLE_ROWS, : _FIRST_COLUMNS + 1]
        places = range(top.width - 1 if active else 0)
        filled = [i for i in places if as_text(top[str(i)]).count()]
        numeric = [i for i in filled if holds_numbers(top[str(i)])]
        # The first column may number the rows, and is where a total's label stands even so.
        checked = [i for i in numeric if i != filled[0]][-_MOST_CHECKED_COLUMNS:] or numeric
        words = [i for i in filled[1:] if i not in numeric]
        self._label_places = [*filled[:1], *words][:_MOST_LABEL_COLUMNS] if checked else []
        mark = request.dialect.decimal
        self._marks = {i: mark or decimal_evidence(top[str(i)]) for i in checked}
        self.floats = {i for i in numeric if self._marks.get(i, mark) != ","}  # may come parsed

        self._classes = set[str]()  # labels that name a statistic, but were seen on data
        self._summaries = set[str]()  # and those that were left out
        self._center = np.nan_to_num(self._values(top.head(1))[:, :1].sum(axis=1))
        # Counts, sums and sums of squares about the center, as [power, column].
        self._sums = self._sums_before_section = np.zeros((3, len(checked)))

    def places(self, wanted: Sequence[int], text: str, last: bool) -> list[int]:
        """The columns to read: with those of labels only if a total may lie in this text."""
        places = {*wanted, *self._marks}
        unread = set(self._label_places) - places
        if unread and (last or pl.Series([text]).str.contains(_SUM_OR_MEAN)[0]):
            places |= unread
        return sorted(places)

    def left_out(self, batch: pl.DataFrame, last: bool) -> pl.DataFrame:
        """A batch without its totals."""
        if not self._label_places or batch.is_empty():
            return batch
        values, named = self._values(batch), self._named_rows(batch)
        closing = self._closing_start(batch, named) if last else len(batch)
        summaries = self._confirmed(named, values, closing)
        rows = summaries["row"].to_numpy().astype(np.intp)
        values[:, rows] = np.nan
        if last:
            self._refuse_unnamed(batch, values, rows, closing)
        else:
            if len(rows):
                self._sums_before_section = self._sums_with(values[:, : rows[-1]])
            self._sums = self._sums_with(values)
        if not len(rows):
            return batch
        self._summaries.update(summaries["label"])
        lines = ", ".join([*map(str, summaries[LINE][:10]), *["..."][: len(rows) > 10]])
        self._say(f"Left out line{'s' * (len(rows) > 1)} {lines}, summing up the others.")
        return batch.filter(~pl.col(LINE).is_in(summaries[LINE].to_list()))

    def _values(self, batch: pl.DataFrame) -> Floats:
        """The numbers that are checked, as [column, row]."""
        columns = [rough_numbers(batch[str(i)], mark).to_numpy() for i, mark in self._marks.items()]
        values = np.array(columns).reshape(len(columns), len(batch))
        values[(values > 1e100) | (values < -1e100)] = np.nan
        return values

    def _sums_with(self, values: Floats) -> Floats:
        """The running sums after these further rows."""
        shifted = values - self._center[:, None]
        counts = np.full(len(shifted), shifted.shape[1])
        if np.isnan(shifted.sum()):
            missing = np.isnan(shifted)
            shifted[missing] = 0
            counts -= np.count_nonzero(missing, axis=1)
        squares = np.einsum("ij,ij->i", shifted, shifted)
        return np.asarray(self._sums + np.array([counts, shifted.sum(axis=1), squares]))

    def _sums_above(self, values: Floats, rows: Integers) -> Floats:
        """The running sums above each of some rows, as [power, column, row]."""
        shifted = values[:, rows[0] :] - self._center[:, None]
        powers = np.nan_to_num([~np.isnan(shifted), shifted, shifted**2])
        sums = np.pad(powers.cumsum(axis=2), [(0, 0), (0, 0), (1, 0)])[..., rows - rows[0]]
        return np.asarray(self._sums_with(values[:, : rows[0]])[..., None] + sums)

    def _named_rows(self, batch: pl.DataFrame) -> pl.DataFrame:
        """The row, line and label of each row that is called by a statistic's name."""
        named = []
        for name in map(str, self._label_places):
            if batch.schema.get(name) == pl.String:
                words = batch[name].filter(batch[name].str.contains(r"[^\d\s.,+-]")).unique()
                if found := words.filter(words.str.contains(_ANY_STATISTIC)).to_list():
                    named.append(pl.when(pl.col(name).is_in(found)).then(name))
        label = pl.coalesce(*named, pl.lit(None, pl.String)).alias("label")
        rows = batch.select(LINE, label).with_row_index("row").drop_nulls()
        rows = rows.with_columns(pl.col("label").str.strip_chars(" :.").str.to_lowercase())
        return rows.filter(~pl.col("label").is_in(self._classes))

    def _closing_start(self, batch: pl.DataFrame, named: pl.DataFrame) -> int:
        """Where the last rows begin that each have a label unlike those of the data."""
        end = batch.tail(_SAMPLE_ROWS)
        unlike = np.zeros(len(end), bool)
        for name in map(str, self._label_places):
            top = self._top.filter(pl.col(LINE) < end[LINE][0])[name]
            labels = pl.concat([written(top), written(end[name])]).str.strip_chars().fill_null("")
            unlike |= _unlike_the_others(labels)[len(top) :]
        once = named.filter(pl.col("label").is_unique())[LINE]
        unlike |= end[LINE].is_in(once.to_list()).to_numpy()
        return len(batch) - int(np.cumprod(unlike[::-1][:_MOST_CLOSING_ROWS]).sum())

    def _confirmed(self, named: pl.DataFrame, values: Floats, closing: int) -> pl.DataFrame:
        """The named rows that are summaries. A label that some row of data has is a class."""
        while len(named):
            named = self._judged(named, values, closing)
            data = named.filter(~pl.col("confirmed").all().over("label"))
            if data.is_empty():
                break
            self._refuse_doubtful(named)
            self._classes.update(data["label"])
            named = named.filter(~pl.col("label").is_in(self._classes))
        return named

    def _judged(self, named: pl.DataFrame, values: Floats, closing: int) -> pl.DataFrame:
        """The same rows, with whether each is `confirmed`, or else too `suspect` to be data."""
        rows, labels = named["row"].to_numpy().astype(np.intp), named["label"]
        own, data = values[:, rows], values.copy()
        data[:, rows] = np.nan
        above = self._sums_above(data, rows)
        # Summaries that follow each other are of the same section.
        block = np.cumsum(np.diff(rows, prepend=-2) > 1) - 1
        starts = np.concatenate([self._sums_before_section[..., None], above], axis=2)
        section = above - starts[..., np.searchsorted(block, block)]

        patterns = _STATISTICS | {"total": _TOTAL, "section": _SECTION_TOTAL}
        called = {key: labels.str.contains(f"^({it})$").to_numpy() for key, it in patterns.items()}

        def agree(slack: Floats | float) -> Mask:
            cells = [self._agreeing(own, sums, called, slack) for sums in (section, above)]
            return _mostly(cells[0] | cells[1], own)

        once = labels.is_unique().to_numpy() & ~labels.is_in(self._summaries).to_numpy()
        closes = once & (rows >= closing)
        confirmed = agree(_half_unit(own)) | (called["total"] & np.isnan(own).all(axis=0))
        # Only a sum is hard to hit by chance. The rest must close the table, or every section.
        section_means = called["mean"] & (len(np.unique(block[called["mean"]])) > 1)
        confirmed &= called["sum"] | closes | section_means
        if (confirmed & closes).any():
            confirmed |= closes & ~called["sum"] & ~called["mean"]
        suspect = closes & (called["total"] | (called["mean"] & agree(0.5)) | (closes.sum() > 1))
        if self._summaries or (confirmed & called["sum"]).any():
            suspect |= once & called["section"]
        return named.with_columns(confirmed=confirmed, suspect=suspect)

    def _agreeing(
        self, own: Floats, sums: Floats, called: Mapping[str, Mask], slack: Floats | float
    ) -> Mask:
        """Which cells are the statistic that their row is called, of rows with these sums."""
        n, mean, variance = self._moments(sums)
        with np.errstate(all="ignore"):
            is_sum = np.abs(own - n * mean) <= 2e-3 * np.abs(own)
            others = called["mean"] & (np.abs(own - mean) <= slack)
            # A median cannot be had from sums, but it lies within one deviation of the mean.
            others |= called["median"] & ((own - mean) ** 2 <= variance)
            for each in (variance, variance * n / (n - 1)):
                others |= called["sd"] & (np.abs(own - np.sqrt(each)) <= slack)
                others |= called["variance"] & (np.abs(own - each) <= slack)
        is_sum &= called["sum"] & ((n > 1) | called["section"])
        return np.asarray(is_sum | (others & (n > 2) & (variance > 0)))

    def _moments(self, sums: Floats) -> tuple[Floats, Floats, Floats]:
        """The count, the mean and the variance, which is 0 if it is all rounding error."""
        n, shifted, squares = sums
        with np.errstate(all="ignore"):
            scatter = squares - shifted**2 / n
            variance = np.where(scatter > 1e-12 * squares, scatter / n, 0)
            return n, self._center[:, None] + shifted / n, variance

    def _refuse_doubtful(self, named: pl.DataFrame) -> None:
        """A label must not stand for totals in some rows and for data in others."""
        confirmed = pl.col("confirmed")
        mixed = (confirmed.sum() > 1).over("label") & (confirmed.mean() > 0.5).over("label")
        earlier = pl.col("label").is_in(self._summaries)
        doubtful = named.filter(~confirmed & (pl.col("suspect") | mixed | earlier))
        if len(doubtful):
            raise ValueError(
                f"Line {doubtful[LINE][0]} is called {doubtful['label'][0]!r}, but its numbers do "
                f"not quite bear that out. {_REMEDY}."
            )

    def _refuse_unnamed(
        self, batch: pl.DataFrame, values: Floats, summaries: Integers, closing: int
    ) -> None:
        """Stop at a closing row that is no data, though its label names no statistic."""
        rows = np.arange(min(closing, len(batch) - 1), len(batch))
        own, unlike = values[:, rows], rows >= closing
        n, mean, variance = self._moments(self._sums_above(values, rows))
        slack = _half_unit(own)
        is_sum = (n > 2) & (np.abs(own - n * mean) <= slack + 1e-9 * np.abs(own))
        is_mean = (n > 2) & (variance > 0) & (np.abs(own - mean) <= slack)
        # Under a label like the data's, a match counts only if it is too exact for chance.
        resolution = np.where(own % 1, slack, 0.5)
        far = np.abs(own - mean) > np.fmax(100 * resolution, 2 * np.sqrt(n * variance))
        is_sum &= unlike | (far & (n > 4))
        is_mean &= unlike | (np.sqrt(variance) > 1e4 * resolution)
        numbered = unlike & ~np.isnan(own).all(axis=0)
        labels = as_text(batch[str(self._label_places[0])][rows]).fill_null("")
        below = rows > summaries[summaries >= closing].min(initial=len(batch))
        for found, why in [
            (_mostly(is_sum, own), "is the sum of the values above it"),
            (_mostly(is_mean, own), "is the mean of the values above it"),
            (numbered & below, "stands among rows that sum up the table"),
            (numbered & list(map(is_note, labels)), "reads like a note below the table"),
        ]:
            if found.any():
                raise ValueError(f"Line {batch[LINE][int(rows[found][0])]} {why}. {_REMEDY}.")


def _unlike_the_others(labels: pl.Series) -> Mask:
    """Which labels occur once: among classes that repeat, or in a form that only the end has."""

    def form(label: str) -> tuple[bool, ...]:
        has_digit, has_word = (bool(re.search(it, label)) for it in (r"\d", r"[^\W\d]{2}"))
        return has_digit, has_word, label == "", is_note(label)

    forms = list(map(form, labels))
    usual = set(forms[: max(len(forms) - _MOST_CLOSING_ROWS, len(forms) // 2)])
    other_form = np.array([each not in usual for each in forms])
    is_number = rough_numbers(labels, None).is_not_null().to_numpy()
    classes = 2 * labels.n_unique() <= len(labels)
    return np.asarray(labels.is_unique().to_numpy() & ~is_number & (other_form | classes))


def _mostly(agreeing: Mask, own: Floats) -> Mask:
    """Whether at least half of each row's numbers agree, and not just its zeros."""
    most = 2 * agreeing.sum(axis=0) >= (~np.isnan(own)).sum(axis=0)
    return np.asarray(most & (agreeing & (own != 0)).any(axis=0))


def _half_unit(values: Floats) -> Floats:
    """Half a unit of each number's last decimal. A whole number is taken as exact."""
    slack = 1e-9 * np.abs(values)
    for decimals in range(8, 0, -1):
        slack = np.where(np.round(values, decimals) == values, 0.5001 * 10.0**-decimals, slack)
    return np.where(np.round(values) == values, 1e-9 * np.abs(values), slack)
