"""Each row keeps its own label, weight and group, or the call is refused."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import likeliest as lk

RNG = np.random.default_rng(0)
Y = RNG.integers(0, 2, 120)
TABLE = pd.DataFrame(
    {"a": RNG.normal(20 + 9 * Y), "b": RNG.normal(size=120), "w": RNG.integers(1, 9, 120), "y": Y},
    index=RNG.permutation(120) + 1000,
)
X = TABLE[["a", "b"]]
pytestmark = pytest.mark.usefixtures("local_dask")


def gaussian():
    return lk.NaiveBayes("normal", smoothing=0, calibrate=False)


def assert_paired(model):
    assert model.distributions_[1]["a"].mean == pytest.approx(TABLE.a[Y == 1].mean())


def test_series_are_paired_by_label():
    hours, failed = TABLE.a.clip(upper=29), TABLE.a < 29
    fit = lk.fit(lk.right_censored(hours.sort_values(), failed), "exponential")
    assert fit.params["rate"] == pytest.approx(failed.sum() / hours.sum())
    ones = TABLE[Y == 1]
    weights, by = TABLE.w.sort_index(), TABLE.y.sort_values()
    for fits in (
        lk.fit(TABLE.a, "normal", weights=weights, by=by),
        lk.fit("a", "normal", weights=weights, by=by, table=TABLE),
        lk.fit("a", "normal", weights="w", by=by, table={"a": TABLE.a, "w": weights}),
    ):
        assert fits[1].distribution.mean == pytest.approx(np.average(ones.a, weights=ones.w))


def test_a_fit_does_not_reorder_by_an_index_that_only_counts_from_0():
    units = pd.DataFrame({"hours": [5.0, 1, 3], "failed": [0, 1, 1]})
    ordered = units.sort_values("hours")
    # The indexes are the same in both, yet the first pairs by position and the second by label.
    for failed in (pd.Series(ordered.failed.to_list()), units.failed):
        with pytest.raises(ValueError, match="only counts from 0"):
            lk.fit(lk.right_censored(ordered.hours, failed), "exponential")


def test_classifiers_pair_by_label_in_training_and_scoring():
    y = TABLE.y.sort_index()
    assert_paired(gaussian().fit(X, y))
    assert gaussian().fit(X, Y).score(X, y) == 1
    assert lk.MinimumRisk(gaussian()).fit(X, y).score(X, y) == 0
    texts = TABLE.y.map({0: "see you at lunch", 1: "win cash now"})
    assert lk.TextClassifier().fit(texts, y).score(texts, y.iloc[::-1]) == 1


def test_unrelated_indexes_pair_by_position_and_doubtful_ones_are_refused():
    renumbered = X.reset_index(drop=True)
    assert_paired(gaussian().fit(renumbered, TABLE.y))
    with pytest.raises(ValueError, match="only counts from 0"):
        gaussian().fit(renumbered, TABLE.y.set_axis(TABLE.index - 1000))
    with pytest.raises(ValueError, match="some labels repeat"):
        lk.fit(pd.Series([1.0, 2, 4], list("aab")), "normal", by=pd.Series([0, 1, 1], list("aba")))


def test_dask_rows_keep_their_labels():
    frame = dd.from_pandas(X, npartitions=3)  # which sorts the rows
    assert_paired(gaussian().fit(frame, TABLE.y))
    whole = dd.from_pandas(TABLE.assign(key=np.arange(120) % 7), npartitions=3)
    keys = dd.from_pandas(pd.DataFrame({"key": range(7), "more": 1}), npartitions=2)
    for moved in (whole.shuffle("key"), whole.merge(keys, on="key")):
        model = gaussian().fit(moved[["a", "b"]], moved.y)
        assert_paired(model)
        assert model.score(moved[["a", "b"]], moved.y) == 1
        with pytest.raises(ValueError, match="another order"):
            gaussian().fit(moved[["a", "b"]], TABLE.y)
    for labels in (Y, da.from_array(Y, 40)):
        with pytest.raises(ValueError, match="cannot be paired"):
            gaussian().fit(frame, labels)


def test_a_lazy_frame_takes_labels_in_memory_only_if_its_order_is_known():
    rows = pl.from_pandas(X).lazy()
    assert_paired(gaussian().fit(rows.filter(pl.col("a") > 0), Y))
    for moved in (rows.group_by("a").mean(), rows.unique(), rows.join(rows.select("a"), "a")):
        with pytest.raises(ValueError, match="another order"):
            gaussian().fit(moved, Y)


def test_whole_numbers_name_columns():
    frame = pd.DataFrame(np.c_[Y, TABLE.w, TABLE.a])
    assert lk.fit(1, "poisson", table=frame).params["rate"] == pytest.approx(TABLE.w.mean())
    fits = lk.fit([1, 2], "multivariate_normal", by=0, table=frame)
    assert fits[1].params["mean"] == pytest.approx(TABLE[Y == 1][["w", "a"]].mean().tolist())
    assert gaussian().fit(frame, 0).n_features_in_ == 2
    with pytest.raises(ValueError, match="Unknown column 7"):
        lk.fit(7, "poisson", table=frame)
    with pytest.raises(ValueError, match=r"Write 1\.0 for the number"):
        lk.fit(2, "gamma", truncation=(1, None), table=frame)


def test_the_target_is_refused_as_a_feature():
    polars, lazy = pl.from_pandas(TABLE), dd.from_pandas(TABLE, npartitions=2)
    for rows, y in (
        (TABLE, TABLE.y),
        (TABLE[:10], TABLE.y[:10].map({0: "no", 1: "yes"})),
        (TABLE, Y),
        (polars, polars["y"]),
        (lazy, lazy.y),
    ):
        with pytest.raises(ValueError, match="'y' holds the labels themselves"):
            gaussian().fit(rows, y)
    assert gaussian().fit(X, X.a > 25).score(X, Y) == 1


def test_a_query_that_differs_between_runs_is_run_once_or_refused():
    values = pl.LazyFrame({"a": RNG.gamma(3, size=400)})
    drawn = lk.fit("a", "gamma", table=values.select(pl.col("a").sample(30)))
    shape, _, _ = stats.gamma.fit(drawn.inference.observations().lower, floc=0)
    assert drawn.params["shape"] == pytest.approx(shape)
    lengths = iter(range(100, 400))
    growing = values.map_batches(lambda rows: rows.head(next(lengths)), streamable=False)
    with pytest.raises(ValueError, match="another number of rows"):
        lk.fit("a", "gamma", table=growing)
