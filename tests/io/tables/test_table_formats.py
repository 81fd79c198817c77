"""The same rows read the same from every format, and what is too large is refused."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import likeliest as lk
from likeliest.io.tables import typed


def saved(table, method, **options):
    getattr(table, method)(stream := io.BytesIO(), **options)
    return stream.getvalue()


def zipped(*contents):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"{number}.csv", content)
    return stream.getvalue()


def workbook(fill):
    with xlsxwriter.Workbook(stream := io.BytesIO(), {"in_memory": True}) as book:
        fill(book)
    return stream.getvalue()


def with_rows(book, rows, name=None):
    sheet = book.add_worksheet(name)
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            (sheet.write_string if isinstance(cell, str) else sheet.write)(i, j, cell)
    return sheet


def as_read(table, kinds):
    batches = table.batches({name: (name, kind) for name, kind in kinds.items()})
    return pl.concat(batches)


def by_csv(table, **options):
    csv.writer(stream := io.StringIO(), **options).writerows([table.columns, *table.rows()])
    return stream.getvalue()


TEXT_WRITERS = {
    "csv": by_csv,
    "quoted": lambda table: by_csv(table, quoting=csv.QUOTE_ALL, delimiter=";"),
    "pandas": lambda table: table.to_pandas().to_csv(),
    "pandas tabs": lambda table: table.to_pandas().to_csv(sep="\t", index=False),
    "polars": lambda table: table.write_csv(),
    "bars": lambda table: table.write_csv(separator="|"),
}
WRITERS = TEXT_WRITERS | {
    "xlsx": lambda table: workbook(lambda book: with_rows(book, [table.columns, *table.rows()])),
    "parquet": lambda table: saved(table, "write_parquet"),
    "feather": lambda table: saved(table, "write_ipc"),
    "json lines": lambda table: table.write_ndjson(),
    "json": lambda table: json.dumps(table.to_dicts(), indent=1),
}
PACKERS = {
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "utf-16-be": lambda data: ("\ufeff" + data.decode()).encode("utf-16-be"),
    "gzip": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": zipped,
}
FORMATS = WRITERS | {
    name: lambda table, pack=pack: pack(table.write_csv().encode())
    for name, pack in PACKERS.items()
}

AWKWARD = [*'",;|\t\n #é', "a", "1", "2.50", "Total", "Average", "NA", '""', "{", "Source: x"]
TEXTS = st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=4).map("".join)
NUMBERS = st.integers(-5, 1000).map(float) | st.floats(-1e12, 1e12).map(
    lambda x: float(f"{x:.12g}")
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.data(), st.sampled_from(list(WRITERS)), st.lists(st.booleans(), min_size=1, max_size=3))
def test_a_written_table_reads_back_or_is_refused_by_line(opened, data, writer, texts):
    cells = [st.none() | (TEXTS if text else NUMBERS) for text in texts]
    rows = data.draw(st.lists(st.tuples(*cells), max_size=5))
    rows.append(tuple("z" if text else 0.5 for text in texts))
    schema = {f"c{j}": pl.String if text else pl.Float64 for j, text in enumerate(texts)}
    table = pl.DataFrame(rows, schema, orient="row")
    kinds = {name: "text" if text else "number" for name, text in zip(schema, texts, strict=True)}
    try:
        found = as_read(opened(WRITERS[writer](table), list(kinds), every_row=True), kinds)
    except ValueError as refusal:
        assert "A quotation mark in line" in str(refusal)
    else:
        assert found.rows() == rows


@pytest.mark.parametrize("writer", TEXT_WRITERS)
def test_awkward_cells_read_back_from_any_depth(opened, small_batches, writer):
    rng = np.random.default_rng(0)
    notes = [f"n{i}" if rng.random() < 0.997 else f"a{rng.choice(AWKWARD)}b" for i in range(4000)]
    table = pl.DataFrame({"x": rng.normal(size=4000), "note": notes}).with_columns(
        y=pl.when(pl.col("x") > -1).then(pl.lit("p, q"))
    )
    kinds = {"x": "number", "note": "text", "y": "text"}
    assert as_read(opened(WRITERS[writer](table), list(kinds)), kinds).equals(table)


@pytest.mark.parametrize("rows", [40, 1500])
def test_every_format_gives_the_same_fit_and_probabilities(
    columns, small_batches, monkeypatch, rows
):
    monkeypatch.setattr(typed, "_FIRST_CELLS", 300)
    monkeypatch.setattr(typed, "_PIECE", 5000)
    rng = np.random.default_rng(rows)
    table = pl.DataFrame(
        {
            "x": rng.gamma(2, 3, rows).round(6),
            "count": rng.poisson(90, rows).astype(float),
            "y": rng.choice(["Average", "Good"], rows),
        }
    )

    def answers(frame):
        model = lk.NaiveBayes("normal", calibrate=False).fit(frame["x", "count"], frame["y"])
        proba = model.predict_proba(frame["x", "count"])
        return lk.fit(frame["x"], "gamma").params, proba.tolist()

    expected = answers(table)
    for name, write in FORMATS.items():
        assert answers(pl.DataFrame(columns(write(table)))) == expected, name


def test_text_cells_of_a_sheet_stay_text(opened):
    codes = ["250.10", "250.1", "038.9", "1.10", "250.00", "250.0"]
    table = opened(workbook(lambda book: with_rows(book, [["code"], *zip(codes)])))
    assert table.holds_codes("code")
    assert as_read(table, {"code": "label"})["code"].to_list() == codes


def test_a_hidden_sheet_is_read_only_by_name(columns):
    def fill(book):
        hidden = with_rows(book, [["x"], [1], [2]], "old")
        with_rows(book, [["x"], [3], [4]]).activate()
        hidden.hide()

    assert columns(workbook(fill), wanted=["x"]) == {"x": [3, 4]}
    assert columns(workbook(fill), sheet="old") == {"x": [1, 2]}


def test_a_cell_merged_down_a_column_stands_in_each_row(columns):
    def fill(book):
        sheet = book.add_worksheet()
        sheet.write_row("B3", ["group", "x"])
        sheet.write_column("C4", [1, 2, 3, 4, 5, 6])
        sheet.merge_range("B4:B6", "a")
        sheet.merge_range("B8:B9", "b")

    assert columns(workbook(fill))["group"] == ["a", "a", "a", None, "b", "b"]


def test_dates_and_durations_are_the_same_in_every_format(columns):
    values = {
        "day": [datetime(2024, 3, 25, 9, 30), datetime(1999, 1, 2)],
        "span": [timedelta(hours=26.5), timedelta(seconds=90)],
    }

    def fill(book):
        sheet = with_rows(book, [list(values)])
        for j, form in enumerate(["dd/mm/yyyy hh:mm", "[h]:mm:ss"]):
            sheet.write_column(
                1, j, list(values.values())[j], book.add_format({"num_format": form})
            )

    assert columns(workbook(fill)) == values
    assert columns(pd.DataFrame(values).to_csv(index=False)) == values
    assert columns(saved(pl.DataFrame(values), "write_parquet")) == values


@pytest.mark.parametrize("array", [False, True])
def test_json_keeps_a_late_key_a_late_fraction_and_a_huge_integer(opened, small_batches, array):
    records = [{"x": 5, "id": 1}] * 3000 + [{"x": 5.75, "id": 2**63, "site": "b"}]
    table = opened(json.dumps(records) if array else "\n".join(map(json.dumps, records)))
    assert table.kind("site") == "label"
    found = as_read(table, {"x": "text", "id": "text", "site": "label"})
    assert found.rows() == [(5, 1, None)] * 3000 + [(5.75, 2**63, "b")]


def test_numbers_in_json_need_no_names_and_may_be_huge(columns):
    assert columns("[1.5, 25, null,\n 5]") == {"1": [1.5, 25, None, 5]}
    assert columns(f'{{"x": {2**63}}}\n{{"x": {10**50}}}') == {"x": [2.0**63, 1e50]}
    assert columns(f'{{"x": {2**63}}}') == {"x": [2.0**63]}


@pytest.mark.parametrize("writer", ["parquet", "json lines", "json"])
def test_lists_and_records_are_named_and_spare_the_other_columns(opened, writer):
    table = opened(WRITERS[writer](pl.DataFrame({"x": [1], "a": [[1, 2]], "b": [{"c": 1}]})))
    assert [name for name in table.names if table.is_nested(name)] == ["a", "b"]
    with pytest.raises(ValueError, match="'a' holds lists"):
        as_read(table, {"a": "label"})
    assert as_read(table, {"x": "number"}).rows() == [(1,)]


def far_cell(book):
    with_rows(book, [["x"], [1]]).write("XFD1048576", 1)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: workbook(far_cell), "row 1,048,576 and column 16,384"),
        (lambda: gzip.compress(b"PAR1" + bytes(1_000_000)) * 1000, "200 times its size"),
        (lambda: gzip.compress(b"a" * 1_000_000) * 1000, "limit"),
        (lambda: gzip.compress(b"1\n" * 500_000) * 1000, "200 times its size"),
        (lambda: zipped("x\n1\n", "x\n2\n"), "zip archive of 2 files"),
        (lambda: bz2.compress(b"x\n1\n2\n")[:-8], "cannot be unpacked"),
        (lambda: b"SQLite format 3\x00", "SQLite"),
        (lambda: '[{"x": 1}, {"x": 2', "broken after record 1"),
    ],
)
def test_what_cannot_be_read_is_named(columns, make, cause):
    with pytest.raises(ValueError, match=cause):
        columns(make())


@pytest.mark.parametrize(
    ("cells", "are_codes"),
    [
        (["250.10", "250.1", "401.9"], True),
        (["250.10", "401.90", "250.10"], True),
        ([250.1, 401.9, 1.169], False),
        ([f"{i / 4:.2f}" for i in range(40)], False),
    ],
)
def test_text_cells_are_codes_unless_a_number_format_explains_their_zeros(opened, cells, are_codes):
    table = opened(workbook(lambda book: with_rows(book, [["x"], *zip(cells)])))
    assert table.holds_codes("x") == are_codes
