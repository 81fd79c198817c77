"""The same rows give the same answer in every container, at any length and chunking."""

from unittest import mock

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import likeliest as lk
from likeliest._data import features


def rows(length, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(length) % 2
    gaps = rng.random((3, length)) < 0.1 * (np.arange(length) > 8)
    days = rng.integers(19_000, 19_050, length) + 20 * y + np.arange(length)
    return pd.DataFrame(
        {
            "size": np.where(gaps[0], np.nan, rng.gamma(3 + y)),
            "wait": pd.to_timedelta(rng.integers(1, 10**6, length) * (1 + y), "s").as_unit("us"),
            "when": days.astype("datetime64[D]").astype("datetime64[us]"),
            "text": np.where(gaps[1], None, (days + y).astype("datetime64[D]").astype(str)),
            "kind": np.where(gaps[2], None, rng.choice(["<1", "2", "5+"], length)),
            "w": rng.integers(1, 4, length),
            "y": y,
        }
    )


def containers(table, parts):
    arrow = pa.Table.from_pandas(table)
    step = -(-len(table) // parts)
    chunked = pa.Table.from_batches(arrow.to_batches(step))
    yield table
    yield table.astype(object)
    yield table.convert_dtypes()
    yield chunked.to_pandas(types_mapper=pd.ArrowDtype)
    yield table.astype({"size": "Sparse[float]", "w": "Sparse[int]"})
    yield pl.from_arrow(chunked, rechunk=False)
    yield chunked
    yield pl.from_arrow(arrow).lazy()
    yield dd.from_pandas(table, npartitions=parts)


def by_hand(table):
    """Gaussian naive Bayes on days, with add-none frequencies."""
    day, start = pd.Timedelta(days=1), pd.Timestamp(0)
    dates = [(pd.to_datetime(table[name]) - start) / day for name in ("when", "text")]
    joint = np.zeros((len(table), 2))
    for code in (0, 1):
        own = np.repeat(np.flatnonzero(table.y == code), table.w[table.y == code])
        joint[:, code] = np.log(len(own))
        for column in (table["size"], table.wait / day, *dates):
            seen = column.iloc[own].dropna()
            joint[:, code] += np.nan_to_num(stats.norm.logpdf(column, *stats.norm.fit(seen)))
    return np.exp(joint - np.logaddexp(*joint.T)[:, None])


@settings(max_examples=4, deadline=None, derandomize=True, database=None)
@given(st.integers(10, 2500), st.integers(1, 4), st.integers(0, 99), st.sampled_from([0, 1 << 21]))
def test_containers_agree(length, parts, seed, copied_cells):
    table = rows(length, seed)
    plain = lk.NaiveBayes("normal", smoothing=0, calibrate=False)
    numeric = table.drop(columns="kind")
    smoothed = lk.NaiveBayes("normal", calibrate=False)
    matrix = table.drop(columns=["w", "y"]).to_numpy(object)
    expected = smoothed.fit(matrix, table.y.to_numpy(), table.w.to_numpy()).predict_proba(matrix)
    proba = plain.fit(numeric, "y", "w").predict_proba(numeric)
    np.testing.assert_allclose(proba, by_hand(table), atol=1e-8)
    twos = table[table.kind == "2"]
    with (
        dask.config.set(scheduler="synchronous"),
        mock.patch.object(features, "_COPIED_CELLS", copied_cells),
        mock.patch("likeliest._data.sources.BATCH_CELLS", 0),
    ):
        for each in containers(table, parts):
            proba = np.asarray(smoothed.fit(each, "y", "w").predict_proba(each))
            np.testing.assert_allclose(proba, expected, atol=1e-9)
            fits = lk.fit("wait", "exponential", weights="w", by="kind", table=each)
            if len(twos):
                mean = np.average(twos.wait.dt.total_seconds(), weights=twos.w) / 86_400
                assert fits["2"].distribution.mean == pytest.approx(mean)
