"""A column of free text as one piece of evidence, scored as the text classifier scores it."""

import dataclasses
from dataclasses import dataclass
from typing import Self

from likeliest._data.features import Features, Schema
from likeliest._numerics.arrays import Floats
from likeliest.classify.likelihoods.base import (
    UNFITTED,
    ClassLikelihood,
    LabeledBatch,
    column_names,
)
from likeliest.text.bags import Counts
from likeliest.text.models import EvidenceText


@dataclass(frozen=True, eq=False)
class TextLikelihood(ClassLikelihood):
    """The counts of hashed tokens in one of the text columns, by class."""

    column: int  # among the text columns
    model: EvidenceText = UNFITTED

    _state_keys = ("column", "model")
    own_weights = True

    def fit(self, rows: LabeledBatch) -> Self:
        texts = rows.features.texts[self.column]
        kept = ((texts != "") & (rows.each > 0)).nonzero()[0]
        weights = None if rows.weights is None else rows.weights[kept]
        model = EvidenceText.empty(rows.classes)
        if len(kept):
            model = model.counted(texts[kept].tolist(), rows.codes[kept], weights)
        return dataclasses.replace(self, model=model)

    def term_names(self, schema: Schema) -> list[str]:
        return column_names(schema, schema.texts[[self.column]])

    def log_likelihoods(self, block: Features) -> Floats:
        return self.model.scores(block.texts[self.column].tolist()).T[None].copy()

    def __add__(self, other: Self) -> Self:
        counts = Counts.merged([self.model.counts, other.model.counts])
        return dataclasses.replace(self, model=dataclasses.replace(self.model, counts=counts))
