"""Error and log-loss beside scikit-learn's: `python benchmarks/accuracy_tables.py [FOLDER]`.

The folder holds labelled tables, an index.json that lists them and a baselines.json with
scikit-learn's scores. Every row is predicted once, by five stratified folds.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import likeliest as lk

TABLES = Path(__file__).resolve().parents[2] / "shared" / "data" / "tables"


def held_out(model, folder, name):
    """A table's evaluation, under its own losses if it has any."""
    entry = json.loads((folder / "index.json").read_text())[name]
    table = pd.read_csv(folder / entry["file"], keep_default_na=False, na_values=[""])
    y = table.pop(entry["target"]).astype(str).to_numpy(dtype=str)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    proba = cross_val_predict(model, table, y, cv=folds, method="predict_proba")
    by_truth = entry.get("loss")
    loss = by_truth and lk.Loss(
        {a: {true: by_truth[true][a] for true in by_truth} for a in by_truth}
    )
    return lk.evaluate(proba, y, np.unique(y), loss).figures()


def relative(model, folder):
    """The figures by table, and by peer the geometric means of our error and log-loss over its."""
    peers = json.loads((folder / "baselines.json").read_text())["tables"]
    ours = {name: held_out(model, folder, name) for name in peers}

    def against(peer):
        ratios = [
            [ours[n][key] / peers[n][peer][key] for key in ("error", "log_loss")] for n in peers
        ]
        return np.exp(np.log(ratios).mean(axis=0))

    return ours, {peer: against(peer) for peer in ("careful_nb", "logistic", "boosting")}


if __name__ == "__main__":
    for model in (lk.BayesClassifier(), lk.NaiveBayes()):
        tables, means = relative(model, Path(sys.argv[1]) if sys.argv[1:] else TABLES)
        print(model)
        for name, found in tables.items():
            risks = (
                f"risk predicted {found['predicted_risk']:.3f}, realised "
                f"{found['realised_risk']:.3f}"
            )
            print(
                f"  {name:14} error {found['error']:.3f}  log-loss {found['log_loss']:.3f}  {risks}"
            )
        for peer, (error, log_loss) in means.items():
            print(f"  relative to {peer}: error {error:.3f}, log-loss {log_loss:.3f}")
