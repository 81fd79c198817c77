"""Whole commands on files of many shapes, beside a script of pandas and SciPy or scikit-learn."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from speed_commands import python
from timing import Race

READ = """
import pandas, pickle
path = {name!r}
if path.endswith(".jsonl"):
    table = pandas.read_json(path, lines=True)
else:
    table = getattr(pandas, "read_" + path.split(".")[1])(path)
"""
# job: our commands, the peer's scripts (a blank line apart), and the number to compare
JOBS = {
    "fit": (
        ["fit {name} --column x0 --family weibull --json"],
        "from scipy import stats; print(stats.weibull_min.fit(table.x0, floc=0)[0])",
        lambda last: last["params"]["shape"],
    ),
    "fit by class": (
        ["fit {name} --column x0 --family gamma --by y --json"],
        "from scipy import stats\n"
        "print([stats.gamma.fit(x, floc=0)[0] for _, x in table.groupby('y').x0][-1])",
        lambda last: last["params"]["shape"],
    ),
    "train and predict": (
        ["train {name} --target y --model gaussian --output m", "predict m {name} --json"],
        "from sklearn.naive_bayes import GaussianNB; y = table.pop('y')\n"
        "pickle.dump(GaussianNB(var_smoothing=0).fit(table, y), open('peer', 'wb'))\n\n"
        "proba = pickle.load(open('peer', 'rb')).predict_proba(table.drop(columns='y'))\n"
        "print(pandas.DataFrame(proba).to_json(orient='records', lines=True), proba[-1, 0])",
        lambda last: last["p_c000"],
    ),
    "evaluate": (
        ["evaluate {name} --target y --model gaussian --json"],
        "from sklearn import model_selection, naive_bayes; y = table.pop('y')\n"
        "print(model_selection.cross_val_score(naive_bayes.GaussianNB(), table, y).mean())",
        lambda last: 1 - last["error"],
    ),
}
# rows, columns, classes, format
TABLES = [
    (200, 4, 2, "csv"),
    (300_000, 3, 2, "csv"),
    (300_000, 20, 4, "csv"),
    (300_000, 20, 4, "parquet"),
    (300_000, 20, 4, "jsonl"),
    (5000, 2000, 2, "csv"),
    (120_000, 10, 200, "csv"),
]


def write(path, rows, columns, classes):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    x = rng.weibull(3, (rows, columns)) * rng.uniform(1, 3, (classes, columns))[y] + 0.01
    table = pl.DataFrame(x.round(5), schema=[f"x{j}" for j in range(columns)])
    table = table.with_columns(y=pl.Series([f"c{k:03}" for k in range(classes)]).gather(y))
    getattr(table, f"write_{path.suffix[1:].replace('jsonl', 'ndjson')}")(path)


def agree(number, ours, theirs):
    last = json.loads(ours.splitlines()[-1])
    return np.isclose(number(last), float(theirs.split()[-1]), rtol=0.03, atol=1e-9)


def races():
    for *shape, suffix in TABLES:
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder, name := f"data.{suffix}"), *shape)
            work = "{:,} x {:,}, {} classes, {}".format(*shape, suffix)
            for job, (commands, script, number) in JOBS.items():
                lines = [["-m", "likeliest", *each.format(name=name).split()] for each in commands]
                ours = partial(python, folder, *lines)
                scripts = [["-c", READ.format(name=name) + each] for each in script.split("\n\n")]
                peer = partial(python, folder, *scripts)
                yield Race(work, "a script", ours, peer, partial(agree, number), 1.5, job)
