"""Columns that name their rows are left out, and those of free text are read as text.

As labels, either would teach nothing, and a saved model would hold each one beside its class.
"""

import re
import warnings

import numpy as np

from likeliest._data.columns import Labels, as_frame
from likeliest._data.features import Schema
from likeliest._data.kinds import IDENTIFIER_NAME, Kind, storage_of
from likeliest._numerics.arrays import Floats, Integers
from likeliest.classify.config import ClassifierConfig
from likeliest.classify.likelihoods.base import LabeledBatch
from likeliest.classify.training_data import TrainingData

_FEWEST_ROWS = 20  # in fewer, labels may well not repeat
_MOST_REPEATS = 0.1  # the share of an identifier's rows that repeat another's value


def without_identifiers(
    config: ClassifierConfig, data: TrainingData, sample: LabeledBatch
) -> Schema:
    """The schema that a sample of distinct rows calls for. Categorical types stay as they are."""
    schema, features, head = data.schema, sample.features, data.source.head()
    if features.sparse:
        return schema
    is_frame = as_frame(head) is not None
    # A repeat shows in a sample only if both of its rows are drawn.
    most_repeats = _MOST_REPEATS * min(1, sample.each.sum() / data.rows.sum())
    changed: dict[int, Kind] = {list(schema.names).index(name): "prose" for name in config.texts}

    if (coded := features.coded) is not None:
        codes = (coded.slots() - coded.starts[:-1] - 1).T
        for place, labels, own in zip(schema.categorical, coded.labels, codes, strict=True):
            name, repeats = schema.names[place], _repeats(own[own >= 0], sample.cases[own >= 0])
            if repeats > 0.5 or place in changed or config.is_label(name):
                continue
            if storage_of(head[name] if is_frame else head) not in ("text", "object"):
                continue
            if config.calibrate and _is_prose(labels[own[own >= 0]]):
                changed[place] = "prose"
            elif repeats <= most_repeats:
                changed[place] = "identifier"
    for column, place in enumerate(schema.numeric):
        if schema.named and re.search(IDENTIFIER_NAME, schema.names[place]):
            is_integer = as_frame(head).schema[schema.names[place]].is_integer()
            if is_integer and _repeats(features.columns[column], sample.cases) <= most_repeats:
                changed[place] = "identifier"

    left_out = [schema.names[place] for place, kind in changed.items() if kind == "identifier"]
    if not changed:
        return schema
    if left_out:
        warnings.warn(
            f"Left out as identifiers, since they hardly repeat: {', '.join(map(repr, left_out))}. "
            "To keep one, give it a categorical or floating-point type.",
            stacklevel=4,
        )
    return schema.with_kinds(changed)


def _repeats(values: Floats | Integers, cases: Floats) -> float:
    """The share of cases whose value an earlier one has, or 1 if there are too few to tell."""
    total = cases.sum()
    return float(1 - len(np.unique(values)) / total) if total >= _FEWEST_ROWS else 1.0


def _is_prose(cells: Labels) -> bool:
    """Whether most cells have over three words, or are long, as unspaced scripts are."""
    texts = list(map(str, cells.tolist()))
    unspaced = (len(text.encode(errors="replace")) > 40 for text in texts)
    long = [len(text.split(maxsplit=3)) > 3 or it for text, it in zip(texts, unspaced, strict=True)]
    return bool(np.mean(long) > 0.5)
