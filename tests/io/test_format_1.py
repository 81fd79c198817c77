"""Model files of release 0.1.0 open whole, and give what they gave then."""

import json
import runpy
import sys
from pathlib import Path

import polars as pl
import pytest

import likeliest as lk
from likeliest.cli.main import main

FOLDER = Path(__file__).with_name("format_1")
WRITER = runpy.run_path(str(FOLDER / "write.py"))
OBSERVED = json.loads((FOLDER / "observed.json").read_text("utf-8"))


def assert_alike(found, expected):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-8, abs=1e-200, nan_ok=True)
    else:
        assert found == expected


@pytest.fixture(scope="module", params=["as written", "saved again"])
def things(request, tmp_path_factory):
    things = lk.load(FOLDER / "library.model")
    if request.param == "saved again":
        lk.save(things, path := tmp_path_factory.mktemp("again") / "library.model")
        things = lk.load(path)
    return things


@pytest.mark.parametrize("name", [name for name in OBSERVED if not name.endswith(".model")])
def test_what_the_library_saved_gives_the_same_results(things, name):
    table = pl.read_csv(FOLDER / "rows.csv", try_parse_dates=True)
    assert_alike(WRITER["observed"](name, things[name], table), OBSERVED[name])


def test_an_old_fit_knows_what_was_fixed_and_has_intervals(things):
    fit = things["fixed"]
    assert fit.fixed == {"shape": 1.2}
    low, high = fit.interval("rate")
    assert low * high == pytest.approx(fit.params["rate"] ** 2)  # even on the log scale


@pytest.mark.parametrize("name", [name for name in OBSERVED if name.endswith(".model")])
def test_what_the_command_trained_gives_the_same_predictions(name, monkeypatch, capsys):
    arguments = ["likeliest", "predict", str(FOLDER / name), str(FOLDER / "rows.csv")]
    monkeypatch.setattr(sys, "argv", arguments)
    with pytest.raises(SystemExit, match="0"):
        main()
    found = pl.read_csv(capsys.readouterr().out.encode(), columns=list(OBSERVED[name]))
    assert_alike(found.head(12).to_dict(as_series=False), OBSERVED[name])
