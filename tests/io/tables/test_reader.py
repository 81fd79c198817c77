"""Files as people save them give the values of the clean file, or a message that says why not."""

import csv
import gzip
import io
import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likeliest.io.tables import formats
from likeliest.io.tables.layout import Dialect
from likeliest.io.tables.reader import TableFile

CLEAN = "site,load\nnorth,1.5\nsouth,\nnorth,-20\nsouth,1234.25\n"
VALUES = {"site": ["north", "south"] * 2, "load": [1.5, None, -20, 1234.25]}
COLUMNS = {"site": ("site", "label"), "load": ("load", "number")}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("reader") / "d[1].csv"

    def read(content, columns=COLUMNS, notes=None, **dialect):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        table = TableFile(
            str(path), Dialect(**dialect), list(columns), ([] if notes is None else notes).append
        )
        return pl.concat(table.batches(columns)).fill_nan(None).to_dict(as_series=False)

    return read


def saved(write):
    getattr(pl.DataFrame(VALUES), write)(stream := io.BytesIO())
    return stream.getvalue()


SAME = {
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "european thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "typeset": CLEAN.replace("-20", "\u221220").replace("1234", "$1\u00a0234"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,\n"),
    "title": "Loads, by site, in 2026\n\n" + CLEAN,
    "padded title": "Loads,\n" + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "case": CLEAN.replace("site,load", "Site,LOAD"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "no last line end": CLEAN.strip(),
    "total": CLEAN + "Total,1215.75\n",
    "totals and a mean": CLEAN.replace("north,-20\n", "north,-20\nSubtotal,-18.5\n")
    + "Grand total,1215.75\nMean,405.25\n",
    "percent": "site,load\nnorth,150%\nsouth,\nnorth,-2000 %\nsouth,123425%\n",
    "spelling": CLEAN.replace("north,-", "north ,-").replace("south,1", "south\u00a0,1"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "parquet": saved("write_parquet"),
    "xlsx": saved("write_excel"),
    "json lines": saved("write_ndjson"),
    "json with nan": saved("write_ndjson").replace(b"null", b"NaN"),
} | {mark: CLEAN.replace("south,\n", f"south,{mark}\n") for mark in ("NA", "N/A", "NaN", "#N/A")}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_variant_gives_the_clean_values(read, content):
    assert read(content) == VALUES


@pytest.mark.parametrize(
    ("content", "dialect"),
    [
        ("1.5\n25\n5\n", {}),
        ("1.5, 25, 5", {}),
        ("1.5 25 5\n", {}),
        ("1,5\n25\n5,0\n", {}),
        ("1,5\n25,0\n5,0\n", {"decimal": ","}),
    ],
)
def test_a_bare_list_loses_no_number(read, content, dialect):
    assert read(content, {"x": ("1", "number")}, **dialect) == {"x": [1.5, 25, 5]}


def test_a_spreadsheet_keeps_every_digit(read):
    values = [0.1234567890123456, 1e-12, 1.234, 123456789012.5]
    pl.DataFrame({"x": values}).write_excel(stream := io.BytesIO())
    assert read(stream.getvalue(), {"x": ("x", "number")})["x"] == values


def test_liberties_are_told(read):
    notes = []
    found = read("A title\n" + CLEAN + "North,1\nTotal,1216.75\n", notes=notes)
    assert found["site"][-1] == "north"
    for words in ("Skipped 1 line", "Left out line 8", "'North' is read as 'north'"):
        assert any(words in note for note in notes)
    assert read(CLEAN + "North,1\n", exact_labels=True)["site"][-1] == "North"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("site,load\n", "no rows"),
        (CLEAN + "north,12 kg\n", "line 6 of column 'load', '12 kg' is in other units"),
        (CLEAN + "north\n", "Line 6 has 1 cell"),
        (CLEAN + "north,1,5\n", "Line 6 has 3 cells"),
        ('site,load\na,"1,234"\nb,12\n', "decimals or thousands"),
        ("site;load\na;1.234\nb;12\n", "decimals or thousands"),
        ("site;load\na;1,5\nb;2,5\nc;2.5\n", "'2.5' is not a number with a decimal comma"),
        ("site,load\nAA,1\nAa,2\nAA,3\n", "only in case"),
        ("site,load\na,1\nb,2\nc,3\nd,4\ne,5\n,15\n", "sum of the values above"),
        (CLEAN + "Total,3\n", "Line 6 is called 'total'"),
        ("site,load\na,1\nb,2\nc,4\n,7\n", "sum of the values above"),
        ("site,load\na,$1\nb,\u20ac2\n", "other units"),
        (
            "site,load\n" + "a,ND\n" * 30 + "".join(f"a,{i}.5\n" for i in range(10)),
            "'ND' is not a number",
        ),
        ("site,load,load\na,1,2\n", "2 columns"),
        ("site,load\nZ\u00fcrich,1\n".encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "Cannot read"),
        (b"PAR1 broken", "Cannot read"),
        (b"PK\x03\x04 broken", "not a readable spreadsheet"),
        ('{"site": "a",\n"load": 1}', "one whole object on each line"),
        ("site,load\n" + "x" * 1_000_001 + ",1\n", "limit"),
        ("site," + ",".join(f"c{i}" for i in range(50_000)) + "\n", "limit is 50,000"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_what_is_ambiguous_or_broken_names_its_cause(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


def test_an_encoding_can_be_named(read):
    assert read("site,load\nZ\u00fcrich,1\n".encode("cp1252"), encoding="cp1252")["site"] == [
        "Z\u00fcrich"
    ]
    assert read(CLEAN.encode("utf-16"), encoding="utf-16") == VALUES


@given(
    st.lists(
        st.tuples(
            st.text(st.characters(codec="utf-8", exclude_characters="\r\0"), max_size=8),
            st.floats(allow_nan=False, allow_infinity=False),
        ),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(",;\t"),
)
def test_what_a_csv_writer_wrote_comes_back(read, rows, separator):
    rows = [(f"a{text}", number) for text, number in rows]
    csv.writer(stream := io.StringIO(), delimiter=separator).writerows([("site", "load"), *rows])
    found = read(stream.getvalue(), COLUMNS | {"site": ("site", "text")}, decimal=".")
    assert list(zip(found["site"], found["load"], strict=True)) == rows


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("north,NA", [("north", None)]),
        ("north, 7 ", [("north", 7)]),
        ("", []),
        (",", []),
        ('"two\nlines",7', [("two\nlines", 7)]),
        ('5" pipe,7', [('5" pipe', 7)]),
        ("north", "Line 30002 has 1 cell"),
        ("north,1,2", "Line 30002 has 3 cells"),
        ("north,oops", "line 30002 of column 'load'"),
    ],
)
def test_a_late_oddity_in_a_large_file_is_treated_as_an_early_one(read, monkeypatch, line, outcome):
    monkeypatch.setattr(formats, "_FIRST_CHARACTERS", 1000)
    monkeypatch.setattr(formats, "_BATCH_CHARACTERS", 100_000)
    content = "site,load\n" + "north,1.5\n" * 30_000 + line + "\n" + "south,2.5\n" * 20_000
    if isinstance(outcome, str):
        with pytest.raises(ValueError, match=outcome):
            read(content)
    else:
        found = read(content)
        assert (
            list(zip(*found.values(), strict=True))
            == [("north", 1.5)] * 30_000 + outcome + [("south", 2.5)] * 20_000
        )


def test_large_json_lines_and_parquet_keep_every_row_in_order(read, monkeypatch):
    monkeypatch.setattr(formats, "_FIRST_CHARACTERS", 1000)
    table = pl.DataFrame({"other": 0, "load": range(150_000), "site": "a"})
    table.write_parquet(stream := io.BytesIO())
    assert read(stream.getvalue())["load"] == list(range(150_000))
    assert read("\n".join(map(json.dumps, table[:500].to_dicts())))["load"] == list(range(500))


@given(st.lists(st.sampled_from([0, 7, -12, 0.125, 1234.567, 2.5, 1e-7, 3e22, None]), min_size=1))
def test_numbers_as_a_program_writes_them_are_read_in_one_sweep(read, numbers):
    cells = ["NA" if each is None else repr(each) for each in numbers]
    text = "site,load\n" + "".join(f"north,{cell}\n" for cell in [*cells, "-1"])
    assert read(text)["load"] == [*numbers, -1]
