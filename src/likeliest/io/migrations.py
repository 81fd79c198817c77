"""How the state of each stored object is brought from one format of model file to the next.

Nothing here may read a constant of the code that uses the state: an old file means what it meant.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

State = dict[str, Any]
Migration = Callable[[State], State]


def _added(**values: Any) -> Migration:
    """New keys, with the values that give an old object its old behaviour."""
    return lambda state: values | state


def _renamed(new_keys: Mapping[str, str], **added: Any) -> Migration:
    """Keys under new names, and new keys as for `_added`."""
    return lambda state: added | {new_keys.get(key, key): value for key, value in state.items()}


def _warp_from_1(state: State) -> State:
    limits = state["limits"]
    return _renamed(
        {"centre": "center", "tame": "outlier_values"},
        outlier_values=None,
        outlier_reach=None if limits is None else 3 * (limits[1] - limits[0]),
    )(state)


def _shapes_from_1(state: State) -> State:
    size = state["absent"].shape[1]
    return _renamed(
        {"embedding": "encoder"},
        terms=("lda", "t_qda", "mda"),
        strengths=(1 + 0.3 * size, size + 2.0),
        df=8.0,
        floor=0.01,
        kept_correlation=0.5,
        pseudo_count=1e-3,
    )(state)


def _fit_from_1(state: State) -> State:
    """Format 1 did not record which parameters were fixed, but those have no standard error."""
    results = state["results"]
    fixed = {name: at for name, at in results["params"].items() if name not in results["se"]}
    parametric = results["se"] or results["free"] == 0
    results["n_params"] = results.pop("free")
    return {"results": results | {"fixed": fixed if parametric else {}}}


def _text_from_1(state: State) -> State:
    state["tokenizer"] = state.pop("tokeniser")
    return state | {"given_priors": None, "max_characters": 1 << 20}


def _evidence_text_from_1(state: State) -> State:
    """Format 1 had a sample for each class, and left the constants of the score to the code."""
    samples = state.pop("samples")
    sample = type(samples[0])(
        labels=np.repeat(np.arange(len(samples)), [len(each.ends) for each in samples]),
        checksums=np.concatenate([each.checksums for each in samples]),
        copies=np.concatenate([each.copies for each in samples], dtype=float),
        ends=np.concatenate([np.diff(each.ends, prepend=0) for each in samples]).cumsum(),
        tokens=np.concatenate([each.tokens for each in samples]),
    )
    return _text_from_1(state) | {
        "field_weights": {"words": 1.0, "characters": 1.0, "shape": 0.5},
        "damping": 5.0,
        "novelty": 0.25,
        "pooling": 0.0,
        "gram_characters": 200,
        "sample": sample,
        "short_text": 0.0,
    }


# By the format that they read, and then by the word of the object. Objects inside come first.
_MIGRATIONS: Mapping[int, Mapping[str, Migration]] = {
    1: {
        "fit": _fit_from_1,
        "text_sample": _added(labels=None),
        "evidence_text": _evidence_text_from_1,
        "multinomial_text": _text_from_1,
        "bernoulli_text": _text_from_1,
        "estimator": _added(notation=None, date_format=None),
        "ranking": _added(scores=()),
        "classifier": _renamed({"experts": "likelihoods"}, typicality=None),
        "warp": _warp_from_1,
        "embedding": _renamed({"warp": "transform"}),
        "normal_columns": _renamed({"warp": "transform"}, mean_share=0.05, floor=1e-3),
        "frequencies": _added(concentrations=(0.5, 2.0, 8.0, 32.0, 128.0)),
        "word_counts": _renamed({"chances": "n_trials"}),
        "joint_normal": _added(floor=1e-4, kept_correlation=0.5),
        "shapes": _shapes_from_1,
        "class_densities": _renamed({"members": "distributions"}),
        "schema": _added(kinds=None, units=None),
    },
}

FORMAT = max(_MIGRATIONS) + 1


def migrated(word: str, state: State, version: int) -> State:
    """An object's state from a file of some format, as the current format has it."""
    for earlier in range(version, FORMAT):
        state = _MIGRATIONS[earlier].get(word, dict)(state)
    return state
