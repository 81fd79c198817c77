"""A cell has one value, however it is written and however far down it lies."""

from datetime import datetime, timedelta

import pytest


def column(cells, separator=","):
    return f"site{separator}x\n" + "".join(f'a{separator}"{cell}"\n' for cell in cells)


@pytest.mark.parametrize(
    ("form", "unit"),
    [
        *((f"{{}}{unit}", unit.strip()) for unit in ("", "kg", " kg", " mg/L", "°C", " €", " USD")),
        *((f"{unit}{{}}", unit.strip()) for unit in ("₹", "USD ", "R$ ", "$")),
        ("{} days", "day"),
    ],
)
def test_numbers_keep_their_value_beside_a_unit(opened, columns, form, unit):
    values = [12, 1200, 5.25, *range(20, 30)]
    cells = [form.format(each) for each in values]
    assert columns(column(cells))["x"] == values
    assert opened(column(cells)).unit("x") == unit
    assert list(columns("\n".join(cells)).values()) == [values]


@pytest.mark.parametrize("cells", [["1st", "2nd", "3rd"], ["3G", "4G", "5G"], ["1.2.10", "1.3.11"]])
def test_labels_with_digits_are_neither_measurements_nor_dates(opened, cells):
    assert opened(column(cells)).unit("x") not in ("G", "st", "date")


@pytest.mark.parametrize(
    ("cells", "advice"),
    [
        (["ND"] * 9 + ["0.82"], "non-detect as its limit, such as <0.5"),
        (["<LOD", "BDL", "n.d.", "3"], "non-detect as its limit"),
        (["12+", "30+", "41+", "7"], "censored value as >=12"),
        (["0.5*", "0.7*", "0.9 J", "1.2"], "not a number"),
        (["12kg", "500g"], "other units"),
        (["5", "12kg"], "other units"),
        (["20%", "20"], "other units"),
    ],
)
def test_marked_numbers_stop_the_run_with_sound_advice(columns, cells, advice):
    with pytest.raises(ValueError, match=advice):
        columns(column(cells))


@pytest.mark.parametrize("depth", [3, 4000])
@pytest.mark.parametrize(
    ("above", "late", "outcome"),
    [
        ("776", ["1.169"], "decimals or thousands"),
        ("1.169", ["776"], "decimals or thousands"),
        ("776", ["1.169", "2.5"], [776, 1.169, 2.5]),
        ("776", ["1.169", "2,5"], [776, 1169, 2.5]),
        ("1,169", ["2.5"], [1169, 2.5]),
        ("1,169", ["2,5"], [1.169, 2.5]),
        ("1.169", ["2,5"], [1169, 2.5]),
        ("7", ["2,5"], [7, 2.5]),
        ("7%", ["7"], "other units"),
        ("7.5", ["7%"], "other units"),
        ("$7", ["€7"], "other units"),
        ("", ["word"], [None, "word"]),
        ("", ["2024-03-25"], [None, datetime(2024, 3, 25)]),
        ("01/02/2024", ["13/02/2024"], [datetime(2024, 2, 1), datetime(2024, 2, 13)]),
        ("01/02/2024", ["02/13/2024"], [datetime(2024, 1, 2), datetime(2024, 2, 13)]),
        ("01/02/2024", ["03/04/2024"], "--date-format"),
        ("13/02/2024", ["02/13/2024"], "not a date"),
    ],
)
def test_depth_changes_no_value(columns, small_batches, depth, above, late, outcome):
    content = column([above] * depth + late)
    if isinstance(outcome, str):
        with pytest.raises(ValueError, match=outcome):
            columns(content)
    else:
        assert columns(content)["x"] == outcome[:1] * depth + outcome[1:]


DAY, HOUR = datetime(2024, 3, 25), timedelta(hours=1)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *(
            (each, DAY)
            for each in (
                *("2024-03-25", "25.03.2024", "03/25/2024", "3/25/24", "2024/03/25", "25-Mar-24"),
                *("March 25, 2024", "25 March 2024", "Mon, 25 Mar 2024", "25MAR2024", "2024-3-25"),
            )
        ),
        ("2024-03-25T09:00:00+02:00", DAY + 7 * HOUR),
        ("2024-03-25 09:00:00.5 UTC", DAY + 9 * HOUR + timedelta(seconds=0.5)),
        ("3/25/2024 1:30 PM", DAY + 13.5 * HOUR),
        ("3/25/2024 12:30:00 AM", DAY + 0.5 * HOUR),
        ("25.03.2024 09:00 -0100", DAY + 10 * HOUR),
        ("26:30:00", 26.5 * HOUR),
        ("-1 days +23:00:00", -HOUR),
        ("2 days, 1:00:00", 49 * HOUR),
    ],
)
def test_dates_and_durations_are_read_in_their_usual_forms(columns, cell, value):
    assert columns(column([cell, "NA", cell]))["x"] == [value, None, value]
    assert columns(f"x\n{cell}\n{cell}\n")["x"] == [value] * 2


def test_a_date_format_settles_what_no_cell_does(columns):
    content = column(["01/02/2024", "01/03/2024 06:00"])
    assert columns(content, date_format="%m/%d/%Y")["x"] == [
        datetime(2024, 1, 2),
        datetime(2024, 1, 3, 6),
    ]
    assert columns(column(["20240325"]), date_format="%Y%m%d")["x"] == [DAY]


def test_a_late_leading_zero_is_not_read_as_a_number(opened, small_batches):
    table = opened(column(["90210"] * 4000 + ["00501"]))
    assert not table.holds_codes("x")
    with pytest.raises(ValueError, match=r"line 4002 .*--categorical"):
        list(table.batches({"x": ("x", "number")}))


@pytest.mark.parametrize(
    ("cells", "are_labels"),
    [
        (["<1", "2", "5+"], True),
        (["<=3cm", ">3cm"], True),
        (["1", "2", "3", "OT", "OT"], True),
        (["1", "2", "3", "rotary"], True),
        ([*map(str, range(30)), "oops"], False),
        (["<0.5", "0.7", "1.2"], False),
    ],
)
def test_a_few_grades_are_labels_to_a_classifier(opened, cells, are_labels):
    assert opened(column(cells)).holds_codes("x") == are_labels
