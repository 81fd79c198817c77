"""The fields of evidence in a message, and the weight of each."""

from collections.abc import Iterator, Sequence

import numpy as np

from likeliest.mail.mime import read_content
from likeliest.text.bags import Bags
from likeliest.text.evidence import Recipe
from likeliest.text.tokens import Tokens, Words, lengths, shapes

RECIPE = Recipe(
    {"body": 1.0, "header": 0.5, "structure": 0.4, "subject": 0.3, "link": 0.3, "shape": 0.5},
    strength=0.05,
)
BODY, HEADER, STRUCTURE, SUBJECT, LINK, SHAPE = range(6)


def message_bags(messages: Sequence[bytes]) -> Bags:
    """The tokens of messages in the form that `as_sent` gives."""
    return Bags.of(message_tokens(messages), len(messages))


def message_tokens(messages: Sequence[bytes]) -> Iterator[tuple[int, Tokens]]:
    """The same tokens in reading order, each kind with its field."""
    contents = [read_content(message) for message in messages]
    bodies = [content.body for content in contents]
    body = Words(bodies).tokens
    yield BODY, body
    yield BODY, body.pairs()
    yield SHAPE, shapes(bodies)
    yield SHAPE, lengths(bodies)

    # A header's name is the word that opens its line. The first is made up, for stray words.
    headers = Words([f"headers{content.headers}" for content in contents], inside="_-.")
    openers = np.flatnonzero(headers.open_lines)
    names = headers.tokens[np.repeat(openers, np.diff(openers, append=len(headers.open_lines)))]
    yield HEADER, names.joined(headers.tokens, ": ")
    yield STRUCTURE, headers.tokens[openers].pairs()

    parts = Words([content.structure for content in contents], inside="_-./+").tokens
    yield STRUCTURE, parts
    yield STRUCTURE, parts.pairs()

    subject = Words([f"{content.subject}\n{content.sender}" for content in contents]).tokens
    yield SUBJECT, subject
    yield SUBJECT, subject.pairs()

    yield LINK, Words([content.links for content in contents]).tokens
