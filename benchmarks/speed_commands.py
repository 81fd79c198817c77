"""Whole commands: start-up, and a job on a large CSV file beside pandas and scikit-learn."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scale import write
from timing import Race

PUMPS = Path(__file__).resolve().parents[1] / "examples" / "pumps.csv"
PEER_TRAIN = """
import pickle, pandas
from sklearn.naive_bayes import GaussianNB
table = pandas.read_csv("data.csv")
y = table.pop("y")
pickle.dump(GaussianNB(var_smoothing=0).fit(table, y), open("peer.model", "wb"))
"""
PEER_PREDICT = """
import pickle, pandas
model = pickle.load(open("peer.model", "rb"))
proba = model.predict_proba(pandas.read_csv("data.csv").drop(columns="y"))
table = pandas.DataFrame(proba, columns=[f"p_{label}" for label in model.classes_])
table.assign(prediction=model.classes_[proba.argmax(axis=1)]).to_csv("peer.csv", index=False)
"""


def python(folder, *runs):
    run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
    return [run([sys.executable, *arguments]).stdout for arguments in runs][-1]


def races():
    with tempfile.TemporaryDirectory() as folder:
        numpy = partial(python, folder, ["-c", "import numpy"])
        for arguments, words, most in (
            (["--help"], b"Usage", 2),
            (["fit", PUMPS, "--column", "hours"], b"gamma", 10),
        ):
            ours = partial(python, folder, ["-m", "likeliest", *arguments])
            work = f"start-up: likeliest {arguments[0]}"
            yield Race(
                work, "import numpy", ours, numpy, lambda out, _, w=words: w in out, 1 / most
            )

        write(Path(folder) / "data.csv", 2_000_000)
        commands = (
            "train data.csv --target y --model gaussian --output m",
            "predict m data.csv --output ours.csv",
        )

        def agree(*_):
            ours, peer = (
                pl.read_csv(Path(folder) / name)["p_a"] for name in ("ours.csv", "peer.csv")
            )
            return np.allclose(ours, peer, atol=1e-9)

        yield Race(
            "train and predict, Gaussian, 2,000,000-row CSV",
            "pandas and scikit-learn",
            partial(python, folder, *(["-m", "likeliest", *each.split()] for each in commands)),
            partial(python, folder, ["-c", PEER_TRAIN], ["-c", PEER_PREDICT]),
            agree,
            2,
        )
