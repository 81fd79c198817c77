"""No option is dropped, and a size past its limit is refused before any work."""

import io
import json
import math
import subprocess
import sys

import polars as pl
import pytest
import typer

import likeliest as lk
from likeliest.cli import spam_delivery
from likeliest.cli.app import app
from likeliest.io.tables import delimited, formats

TWO_CLASSES = "x,y\n1,a\n2,a\n4,b\n6,b\n"


def single_options(command, path=()):
    for name, each in getattr(command, "commands", {}).items():
        yield from single_options(each, (*path, name))
    for option in command.params:
        if option.param_type_name == "option" and not (option.multiple or option.is_flag):
            yield " ".join(path), option.opts[0]


def test_every_option_that_takes_one_value_refuses_two(run):
    options = list(single_options(typer.main.get_command(app)))
    assert {("fit", "--weights"), ("spam learn", "--db"), ("predict", "--sheet")} <= set(options)
    for command, flag in options:
        assert f"{flag} is given more than once" in run(command, flag, f"2 {flag}=3", status=2).err


def test_opposite_flags_are_refused_and_the_same_value_twice_is_not(run):
    assert "more than once" in run("fit d --header --no-header", status=2, d=TWO_CLASSES).err
    found = run("fit d --family poisson --json --json --seed 1 --seed 1").out
    assert json.loads(found)["params"] == {"rate": 3.25}


@pytest.mark.parametrize("flag", ["--db", "--loss-lost"])
def test_the_mail_filter_refuses_two_values_and_passes_the_message_on(flag, monkeypatch, capfd):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"Subject: hi\n\nlunch\n")))
    assert spam_delivery.run([flag, "2", flag, "3"]) == 3
    printed = capfd.readouterr()
    assert printed.out == "Subject: hi\n\nlunch\n"
    assert f"{flag} is given more than once" in printed.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit d --family gamma --fixed shape=1 --fixed shape=2", "--fixed shape is given more"),
        ("fit d --family gamma --start shape=1 --start shape=2", "--start shape is given more"),
        ("fit d --prior sd=gamma(1,1) --prior mean,sd=gamma(2,1)", "--prior sd is given more"),
        ("train d --target y --output m --prior a=0.1 --prior a=0.5", "--prior a is given more"),
        ("train d --target y --output m --numeric x --categorical x", "cannot be both"),
        ("train d --target y --output m --text x --ignore x", "With --text"),
        ("fit d --family gamma --bandwidth 2", "--family kde"),
        ("fit d --event-value 2", "with --event"),
        ("fit d --components 1-100000000", "from 1 to 200"),
        ("fit d --components 4-1", "from 1 to 200"),
        ("fit d --quantile 99", "between 0 and 1"),
    ],
)
def test_options_that_cannot_all_be_obeyed_are_refused(run, arguments, cause):
    assert cause in run(arguments, status=1, d=TWO_CLASSES).err


def test_folds_are_limited(run):
    rows = "x,y\n" + "1,a\n2,a\n4,b\n6,b\n" * 2500
    assert "5000" in run("evaluate d --target y --folds 1000000000", status=2, d=rows).err
    assert "at most 2,500" in run("evaluate d --target y --folds 5000", status=1).err


def test_every_column_of_text_is_learnt_from(run):
    # Neither column alone tells the three classes apart.
    rows = "cash,lunch,a\ncash,prize,b\nagenda,prize,c\n" * 12
    run("train d --target y --text subject --text body --output m", d="subject,body,y\n" + rows)
    found = pl.read_csv(io.StringIO(run("predict m d").out))
    assert found["prediction"].to_list() == ["a", "b", "c"] * 12


@pytest.mark.parametrize("command", ["fit", "train", "predict", "evaluate"])
def test_every_table_command_has_the_file_options(run, command):
    shown = run(command, "--help").out
    assert all(flag in shown for flag in ("--separator", "--date-format", "--sheet", "--decimal"))


def test_the_version_is_shown(run):
    assert run("--version").out == f"likeliest {lk.__version__}\n"


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "likeliest", "fit", "--help"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.split("|")[-1].strip() for line in lines}
    assert "typer" in loaded
    assert not loaded & {"numpy", "polars", "scipy", "rich", "matplotlib"}


def test_every_interval_names_its_method(run):
    fit = "fit d --column x --family exponential --quantile 0.5 --intervals wald"
    assert run(fit, d=TWO_CLASSES).out.count("wald") == 2
    found = json.loads(run(fit, "--json").out)["intervals"]
    assert [each["method"] for each in found.values()] == ["wald", "wald"]
    # With no event in 59 trials, the upper limit solves (1 - p)^59 = 0.025.
    none = run("fit d --family bernoulli --intervals profile --json", d="x\n" + "0\n" * 59).out
    (found,) = json.loads(none)["intervals"].values()
    assert (found["method"], found["high"]) == ("exact", pytest.approx(1 - 0.025 ** (1 / 59)))


def test_the_shares_of_labels_get_intervals(run):
    found = json.loads(run("fit d --column y --intervals wald --json", d=TWO_CLASSES).out)
    high = 1 / (1 + math.exp(-1.959964))  # the logit of 2 in 4 is 0, with a standard error of 1
    assert [each["high"] for each in found["intervals"].values()] == pytest.approx([high, high])


def test_the_file_options_reach_the_reader(run):
    table = 'size;k,n\n"a;1,4\nb;3,8\n'
    options = "--column n --separator , --no-quotes --family poisson --json"
    assert json.loads(run("fit d", options, d=table).out)["params"] == {"rate": 6}


@pytest.mark.parametrize("place", [0, 4000])
def test_a_code_with_a_leading_zero_makes_labels_at_any_depth(run, monkeypatch, place):
    monkeypatch.setattr(formats, "_FIRST_CHARACTERS", 1000)
    monkeypatch.setattr(delimited, "MOST_CELL_CHARACTERS", 2000)
    rows = ["90210,a", "10001,b"] * 2000
    rows[place:place] = ["00501,a"] * 20
    run("train d --target y --output m", d="\n".join(["zip,y", *rows]))
    assert json.loads(run("predict m e --json", e="zip\n00501\n").out)["prediction"] == "a"
