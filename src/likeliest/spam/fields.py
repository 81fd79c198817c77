"""The fields of evidence in a message, and the weight of each.

Stores hold these tokens, and a calibration of these scores. To change either needs a new format.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from likeliest.spam.mime import Content
from likeliest.text.bags import DocumentTerms
from likeliest.text.evidence import Scoring
from likeliest.text.tokens import Tokens, Words, lengths, shapes

SHAPE_CHARACTERS = 2000  # a text shows its style early

SCORING = Scoring(
    {
        "body": 1.0,
        "shape": 0.5,
        "header": 0.6,
        "header shape": 0.3,
        "structure": 0.2,
        "subject": 0.6,
        "link": 0.2,
    },
    strength=0.05,
    damping=5.0,
    novelty=0.25,
)
BODY, SHAPE, HEADER, HEADER_SHAPE, STRUCTURE, SUBJECT, LINK = range(len(SCORING.fields))


def document_terms(contents: Sequence[Content]) -> DocumentTerms:
    """The tokens of each message."""
    return DocumentTerms.of(message_tokens(contents), len(contents))


def message_tokens(contents: Sequence[Content]) -> Iterator[tuple[int, Tokens]]:
    """The same tokens in reading order, each kind with its field."""
    bodies = [content.body for content in contents]
    yield from _with_pairs(BODY, Words(bodies))
    yield SHAPE, shapes([body[:SHAPE_CHARACTERS] for body in bodies])
    yield SHAPE, lengths(bodies)

    # A header's name is the word that opens its line. The first is made up, for stray words.
    heads = [f"start{content.headers}" for content in contents]
    headers = Words(heads, inside="_-.")
    openers = np.flatnonzero(headers.open_lines)
    names = headers.tokens[np.repeat(openers, np.diff(openers, append=len(headers.open_lines)))]
    yield HEADER, names.joined(headers.tokens, ": ")
    yield HEADER_SHAPE, shapes(heads).pairs()
    yield STRUCTURE, headers.tokens[openers].pairs()
    parts = Words([content.structure for content in contents], inside="_-./+")
    yield from _with_pairs(STRUCTURE, parts)

    subjects = [f"{content.subject}\n{content.sender}" for content in contents]
    yield from _with_pairs(SUBJECT, Words(subjects))
    yield LINK, Words([content.links for content in contents]).tokens


def _with_pairs(field: int, words: Words) -> list[tuple[int, Tokens]]:
    # Single characters mostly tell the language, and would condemn the first good mail in it.
    longer = words.tokens[np.flatnonzero(~words.alone)]
    return [(field, longer), (field, words.tokens.pairs())]
