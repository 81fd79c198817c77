"""A column is numbers, labels, dates or durations, whatever holds it."""

import dataclasses
import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import likeliest as lk

RNG = np.random.default_rng(0)
Y = np.arange(200) % 2
DAYS = RNG.integers(19_000, 19_100, 200) + 60 * Y
NOISE = RNG.normal(size=200)
DATES = DAYS.astype("datetime64[D]")
SPANS = DAYS.astype("timedelta64[D]").astype("timedelta64[ms]")
LIVES = np.array([41, 97, 130, 188, 240, 305, 412])


def gaussian():
    return lk.NaiveBayes("normal", smoothing=0, calibrate=False)


def kind_of(column):
    model = lk.NaiveBayes(calibrate=False).fit(pd.DataFrame({"c": column, "z": NOISE}), Y)
    return model.model_.schema.kinds[0]


@pytest.mark.parametrize(
    ("frame", "column"),
    [
        (pl.DataFrame, DATES.astype("datetime64[us]")),
        (pl.DataFrame, SPANS),
        (pl.DataFrame, DATES.astype(str)),
        (pd.DataFrame, DATES.astype(str)),
        (pd.DataFrame, np.char.add(DATES.astype(str), "T02:00+02:00")),
        (pd.DataFrame, pd.Series(SPANS.tolist(), dtype=object)),
        (pd.DataFrame, pd.DatetimeIndex(DATES).to_period("D")),
        (pd.DataFrame, pd.arrays.SparseArray(DAYS * 1.0)),
        (pd.DataFrame, DAYS.astype(np.longdouble)),
    ],
)
def test_dates_and_durations_are_days_and_every_float_is_a_number(frame, column):
    fitted = gaussian().fit(frame({"c": column, "z": NOISE}), Y).distributions_[1]["c"]
    assert (fitted.mean, fitted.variance) == pytest.approx((DAYS[1::2].mean(), DAYS[1::2].var()))


@pytest.mark.parametrize(
    "cells",
    [
        ["Shed", "Gar2", "Othr", *(float("nan") for _ in range(197))],
        ["<1", "2", "3", "5+"] * 40 + [float("nan") for _ in range(40)],
        [*map(str, range(18, 89)), *["89+"] * 129],
        ["2024-01-01", "never"] * 100,
    ],
)
def test_words_and_open_ended_scales_are_labels(cells):
    assert kind_of(pd.Series(cells, dtype=object)) == "label"


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(("cells", "what"), [(DATES, "dates"), (NOISE, "numbers")])
def test_a_stray_word_is_found_however_far_down(cells, what, lazy):
    frame = pl.DataFrame({"c": [*np.tile(cells.astype(str), 10), "?", "?"], "y": [0, 1] * 1001})
    with pytest.raises(ValueError, match=rf"'c' holds {what}, but also '\?'"):
        gaussian().fit(frame.lazy() if lazy else frame, "y")


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        (DATES, DAYS, "numbers, but the model was trained on dates"),
        (DAYS, DATES.astype("datetime64[us]"), "dates, but the model was trained on numbers"),
        (SPANS, DATES, "dates, but the model was trained on durations"),
        (np.array(["u", "v"])[Y], Y, "numbers, but the model was trained on labels"),
    ],
)
def test_a_saved_model_refuses_a_column_of_another_kind(frame, trained, given, message, tmp_path):
    lk.save(gaussian().fit(frame({"c": trained, "z": NOISE}), Y), tmp_path / "m")
    model = lk.load(tmp_path / "m")
    with pytest.raises(ValueError, match=f"'c' holds {message}"):
        model.predict(frame({"c": given, "z": NOISE}))
    assert np.isfinite(model.predict_proba(frame({"c": [None], "z": [0.0]}))).all()


def test_a_model_knows_its_units_unless_none_were_recorded():
    model = gaussian().fit(pl.DataFrame({"c": DAYS, "z": NOISE}), Y).model_
    model.schema.check_units({"c": "%"})
    schema = model.with_units({"c": "%", "z": ""}).schema
    schema.check_units({"c": "%", "z": ""})
    with pytest.raises(ValueError, match=r"'c' holds plain numbers, but .* numbers in '%'"):
        schema.check_units({"c": ""})


def test_a_model_with_no_kinds_takes_dates_or_days():
    model = gaussian().fit(pd.DataFrame({"c": DATES}), Y).model_
    old = dataclasses.replace(model.schema, kinds=None)
    by_date, by_days = (model.posterior(old.read(pd.DataFrame({"c": c}))) for c in (DATES, DAYS))
    np.testing.assert_array_equal(by_date, by_days)


def test_a_model_of_dates_draws_dates():
    model = gaussian().fit(pl.DataFrame({"c": DATES, "z": NOISE}), Y)
    rows, classes = model.sample(500, seed=0)
    assert rows["c"].dtype == pl.Datetime
    assert model.score(rows, classes) == pytest.approx(1 - model.bayes_risk(draws=2000), abs=0.06)


@pytest.mark.parametrize("form", [np.array, pd.Series, pl.Series, lambda spans: spans.tolist()])
def test_durations_are_fitted_in_days(form):
    fit = lk.fit(form(LIVES.astype("timedelta64[D]").astype("timedelta64[ms]")), "weibull")
    shape, _, scale = stats.weibull_min.fit(LIVES * 1.0, floc=0)
    assert fit.params == pytest.approx({"shape": shape, "scale": scale}, rel=1e-4)
    assert "in days" in str(fit)
    assert fit.distribution.cdf(np.timedelta64(2400, "h")) == fit.distribution.cdf(100)


def test_censored_ends_and_truncation_may_be_durations():
    table = pl.DataFrame({"t": LIVES.astype("timedelta64[D]").astype("m8[ms]"), "e": LIVES < 300})
    entry = datetime.timedelta(hours=240)
    for rows in (table, table.lazy()):
        times = lk.right_censored("t", "e")
        fit = lk.fit(times, "exponential", truncation=(entry, None), table=rows)
        assert fit.params["rate"] == pytest.approx(5 / (LIVES - 10).sum())
        assert fit.data.truncation == (10, None)
    with pytest.raises(ValueError, match="values are plain numbers"):
        lk.fit(LIVES, "exponential", truncation=(entry, None))


def test_a_duration_beside_a_number_is_days_and_a_date_is_refused():
    fit = lk.fit(pl.DataFrame({"c": SPANS, "z": NOISE}), "multivariate_normal")
    assert fit.params["mean"] == pytest.approx([DAYS.mean(), NOISE.mean()])
    with pytest.raises(ValueError, match="Subtract the date"):
        lk.fit(pl.DataFrame({"c": DATES, "z": NOISE}), "multivariate_normal")
