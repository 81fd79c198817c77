"""No row is dropped or joined on a guess: separators, headers, quotes, totals and footers."""

import statistics

import numpy as np
import pandas as pd
import pytest

TABLE = {"site": ["a", "b", "a"], "load": [1.5, 20, 3]}
CSV = "site,load\na,1.5\nb,20\na,3\n"
REMARKS = "".join(f"# remark {i}, on this station\n" for i in range(300))


@pytest.mark.parametrize(
    "content",
    [
        REMARKS + CSV,
        "#Station\n#\n" + CSV,
        "# " + CSV,
        REMARKS + CSV.replace(",", "\t").replace("load\n", "load\n5s\t8n\n"),
        "sep=;\n" + CSV.replace(",", ";"),
        CSV.replace(",", "   "),
        '"site" "load"\n"a" 1.5\n"b" 20\n"a" 3\n',
        CSV.replace("a,3", '"a" , "3"'),
        CSV.replace("b,", "# moved, twice, in May\nb,"),
        "Loads,\nby site,\n,\n" + CSV,
        "Loads, by site\nMay, 2024, final\n\n" + CSV.replace(",", ";").replace(".", ","),
        CSV + "Source: Office for Statistics\n",
        CSV + "Source: Office for Statistics, 2024\n",
        CSV + "Source: ours,\nNote: provisional,\n",
        CSV + "\nAll loads were taken in May\nand are provisional\n",
        CSV + "(3 rows)\n",
        CSV + "Total,24.5\nSource: ours\n",
    ],
    ids=lambda each: each[-30:],
)
def test_what_surrounds_a_table_is_not_part_of_it(columns, content):
    assert columns(content) == TABLE


@pytest.mark.parametrize("mark", ";|")
def test_one_mark_in_every_row_is_not_the_separator(columns, mark):
    content = "tags,load\n" + "".join(f"x{mark}y,{i}.5\n" for i in range(50))
    assert columns(content) == {"tags": [f"x{mark}y"] * 50, "load": [i + 0.5 for i in range(50)]}
    assert columns(f"tags\nx{mark}y\nz{mark}y\n") == {"tags": [f"x{mark}y", f"z{mark}y"]}


def test_a_separator_can_be_named(columns):
    assert columns("a;b,c\nx;y,z\n", separator="comma") == {"a;b": ["x;y"], "c": ["z"]}
    assert columns("a:b\nx:1\n", separator=":") == {"a": ["x"], "b": [1]}
    assert columns("1,5\n2,5\n", separator=",") == {"1": [1, 2], "2": [5, 5]}


@pytest.mark.parametrize("values", [[3, 1, 4], [3.5, 1.5, 4.5], ["x", "y", "x"]])
@pytest.mark.parametrize("name", [None, "load"])
@pytest.mark.parametrize("index", [None, ["p", "q", "r"]])
def test_a_series_of_pandas_keeps_its_header_and_rows(columns, values, name, index):
    assert columns(pd.Series(values, index, name=name).to_csv())[name or "0"] == values


def test_rows_that_r_has_numbered_keep_their_columns_names(columns):
    found = columns('"site" "load"\n"1" "a" 1.5\n"2" "b" 20\n"3" "a" 3\n')
    assert found == {"column 1": [1, 2, 3]} | TABLE


@pytest.mark.parametrize("head", ["lead\nND\nND\n", "ND\n", "lead\nbroken\n"])
def test_marks_at_the_top_of_a_column_are_not_its_header(columns, head):
    with pytest.raises(ValueError, match=r"'(ND|broken)' is not a number"):
        columns(head + "0.6\n0.7\n0.9\n")


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("later", ['5" pipe', "plain", '"open too'])
def test_a_stray_quotation_mark_swallows_no_row(columns, separator, later):
    labels = ['"open', *["x"] * 40, later, "y"]
    rows = "".join(f"{label}{separator}{i}\n" for i, label in enumerate(labels))
    assert columns(f"site{separator}load\n{rows}") == {"site": labels, "load": list(range(43))}


@pytest.mark.parametrize("separator", ",\t")
def test_two_stray_marks_that_pair_up_stop_the_run(columns, separator):
    labels = ["x", '"open', *["x"] * 40, '12"', "y"]
    content = "".join(f"{label}{separator}1\n" for label in labels)
    content = f"site{separator}load\n{content}"
    with pytest.raises(ValueError, match=r"line 3 would join the lines up to 44.*--no-quotes"):
        columns(content)
    assert columns(content, quotes=False)["site"] == labels
    assert len(columns(content, quotes=True)["site"]) == 3


def test_an_address_on_two_lines_is_one_cell(columns):
    found = columns('load,site\n1,"12 High St\nLeeds, UK"\n2,x\n')
    assert found["site"] == ["12 High St\nLeeds, UK", "x"]


def as_csv(rows):
    return "class,load\n" + "".join(f"{label},{value}\n" for label, value in rows)


@pytest.mark.parametrize("label", ["Average", "Total", "Above average", "Max", "Total loss", "n"])
@pytest.mark.parametrize("size", [12, 60, 4000])
def test_a_class_may_be_called_like_a_summary(columns, small_batches, label, size):
    rng = np.random.default_rng(size)
    for _ in range(1 if size > 100 else 4):
        labels = [*rng.choice(["Good", label, "Poor"], size).tolist(), label, "Good", label]
        values = rng.integers(1, 4, len(labels)).tolist()
        assert columns(as_csv(zip(labels, values, strict=True))) == {
            "class": labels,
            "load": values,
        }


@pytest.mark.parametrize("size", [10, 3000])
def test_summaries_are_left_out_at_any_depth(columns, small_batches, size):
    values = np.random.default_rng(0).gamma(2, 10, 2 * size).round(2).tolist()
    a, b = values[:size], values[size:]
    rows = [*(("A", x) for x in a), ("A Total", round(sum(a), 2))]
    rows += [*(("B", x) for x in b), ("B Total", round(sum(b), 2))]
    rows += [("Grand Total", round(sum(values), 2)), ("Mean", round(statistics.mean(values), 1))]
    rows += [("Median", statistics.median(values)), ("Std dev", round(statistics.stdev(values), 2))]
    rows += [("Min", min(values)), ("N", 2 * size)]
    assert columns(as_csv(rows)) == {"class": ["A"] * size + ["B"] * size, "load": values}
    for last in rows[-4:-2]:
        assert columns(as_csv([*(("A", x) for x in values), last]))["load"] == values
    for options in ({"every_row": True}, {"exact_labels": True}):
        assert len(columns(as_csv(rows), **options)["load"]) == len(rows)


@pytest.mark.parametrize("size", [10, 3000])
@pytest.mark.parametrize("label", ["Total", ""])
def test_a_doubtful_total_stops_the_run_at_any_depth(columns, small_batches, size, label):
    rows = [("a", 2.5)] * size + [(label, 2.5 * size + 100 * bool(label))]
    with pytest.raises(ValueError, match=rf"Line {size + 2} .*--exact-labels"):
        columns(as_csv(rows))


WEIGHTS = np.random.default_rng(0).normal(5, 0.7, 3000).round(2)


def with_ending(size, ending):
    """Plants' weights, and below them rows in which {sum}, {mean} and {sd} are filled in."""
    x = WEIGHTS[:size]
    figures = {"sum": f"{x.sum():.2f}", "mean": f"{x.mean():.3f}", "sd": f"{x.std(ddof=1):.3f}"}
    return as_csv((f"p{i}", each) for i, each in enumerate(x)) + ending.format(**figures) + "\n"


@pytest.mark.parametrize("size", [30, 3000])
@pytest.mark.parametrize(
    "ending",
    [
        *("All,{sum}", "All,{mean}", "Overall,{sum}", "Sum of load,{sum}", "Gesamt,{sum}"),
        *("Mean,{mean}\nSD,{sd}\nSE,0.128", "Range,2.7\nMean,{mean}\nCV,0.14"),
    ],
)
def test_closing_summaries_are_left_out(columns, small_batches, size, ending):
    assert columns(with_ending(size, ending))["load"] == WEIGHTS[:size].tolist()


@pytest.mark.parametrize("size", [30, 3000])
@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("Yhteensä,{sum}", "is the sum"),
        ("p9999,{sum}", "is the sum"),
        ("Mittelwert,{mean}\nStreuung,{sd}", "is the mean"),
        ("Mean,{mean}\nSkewness,0.1", "stands among"),
        ("All,5.3", "is called 'all'"),
        ("Min,3.1\nMax,6.9", "is called 'min'"),
        ("Source: ONS,2024", "reads like a note"),
    ],
)
def test_a_closing_row_that_is_no_data_stops_the_run(columns, small_batches, size, ending, cause):
    with pytest.raises(ValueError, match=f"{cause}.*--exact-labels"):
        columns(with_ending(size, ending))


@pytest.mark.parametrize("labels", ["abcdef", "123456", ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat"]])
def test_a_count_may_be_the_sum_of_those_above(columns, labels):
    counts = [1, 1, 2, 1, 3, 8]
    assert columns("1\n1\n2\n1\n3\n8\n") == {"1": counts}
    assert columns(as_csv(zip(labels, counts, strict=True)))["load"] == counts


def test_empty_rows_are_kept_where_every_row_needs_an_answer(columns):
    assert columns("a,b\n1,2\n,\n\n3,4\n", every_row=True) == {"a": [1, None, 3], "b": [2, None, 4]}
    assert columns("a\n1\n\n3\n", every_row=True) == {"a": [1, None, 3]}


def test_a_last_row_of_prose_is_no_footer_below_other_prose(columns):
    content = "text,y\nsee you at six,ham\n\nNote: call me back,\n"
    assert columns(content)["text"] == ["see you at six", "Note: call me back"]


@pytest.mark.parametrize("header", [",2019", "#,2019x", "k,x,"])
def test_an_odd_header_is_not_a_row(columns, header):
    assert list(columns(f"{header}\n7,1\n8,3\n").values()) == [[7, 8], [1, 3]]
