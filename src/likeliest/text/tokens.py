"""Cut a block of texts into tokens and hash them, in array steps with no loop over words.

Saved models and spam stores hold these hashes. Whatever changes one needs a new `TOKENIZER`,
and the old way must stay for the files that name it.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from likeliest._numerics.arrays import Integers, Mask
from likeliest._numerics.caching import cached

Hashes: TypeAlias = NDArray[np.uint64]
Octets: TypeAlias = NDArray[np.uint8]

TOKENIZER = 1
WORD_BYTES = 48  # longer words are told apart by this many bytes

_GAP, _LETTER, _ALONE = range(3)
_ASCII = bytes(range(128))
_ODD = np.uint64(0x9E3779B97F4A7C15)
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_INVISIBLE = re.compile("[\xad\u034f\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufe00-\ufe0f\ufeff]")
# Scripts without spaces: Thai and Lao, Myanmar, Khmer, kana, and the Han ideographs.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]"
)


@dataclass(frozen=True, eq=False)
class Tokens:
    """Tokens in reading order: the hash of each, the text that it is in, and how to spell it."""

    hashes: Hashes
    texts: Integers
    spell: Callable[[int], str]

    def __getitem__(self, chosen: Integers) -> Self:
        hashes, texts = self.hashes.take(chosen), self.texts.take(chosen)
        return type(self)(hashes, texts, lambda i: self.spell(chosen[i]))

    def joined(self, other: Self, between: str = " ") -> Self:
        """Each token together with its opposite number in `other`."""
        hashes = scrambled(self.hashes) + other.hashes
        return type(self)(hashes, self.texts, lambda i: self.spell(i) + between + other.spell(i))

    def pairs(self, among: Mask | None = None) -> Self:
        """Each token together with the next one of the same text."""
        adjacent = self.texts[:-1] == self.texts[1:]
        if among is not None:
            adjacent &= among[:-1] & among[1:]
        hashes = scrambled(self.hashes[:-1]) + self.hashes[1:]

        def spell(index: int) -> str:
            first = places()[index]
            return f"{self.spell(first)} {self.spell(first + 1)}"

        places = cache(lambda: np.flatnonzero(adjacent))
        return type(self)(hashes[adjacent], self.texts[1:][adjacent], spell)


class Words:
    """The words of some texts, in lower case. `inside` is the punctuation that a word may hold.

    A symbol, or a character of a script without spaces, is a word by itself. Pairs of words are
    then the character pairs that Chinese and Japanese need.

    >>> words = Words(["Don't PANIC", "你好"]).tokens
    >>> [words.spell(index) for index in range(5)]
    ['don', 't', 'panic', '你', '好']
    """

    def __init__(self, texts: Sequence[str], inside: str = "_") -> None:
        self._block = block = _Block(list(map(_folded, texts)))
        self._kinds = kinds = block.translated(_kind, inside)
        in_word = kinds != _GAP
        edges = np.flatnonzero(in_word[1:] != in_word[:-1]) + 1
        self._starts, ends = edges[::2], edges[1::2]
        if _ALONE in kinds:
            alone = kinds == _ALONE
            begins = in_word[1:] & in_word[:-1] & (block.octets[1:] >> 6 != 0b10)
            cuts = np.flatnonzero(begins & (alone[1:] | alone[:-1])) + 1
            self._starts, ends = (
                np.sort(np.append(each, cuts), kind="stable") for each in (self._starts, ends)
            )
        self.tokens = block.spans(block.octets, self._starts, ends)

    @cached
    def alone(self) -> Mask:
        """Which words are single characters that stand by themselves."""
        alone: Mask = self._kinds.take(self._starts) == _ALONE
        return alone

    @cached
    def open_lines(self) -> Mask:
        """Which words start in the first column of a line."""
        first: Mask = self._block.octets[self._starts - 1] == ord("\n")
        return first


def shapes(texts: Sequence[str]) -> Tokens:
    """What stands between spaces, with its letters and digits reduced to their kind.

    >>> shapes(["Win $500!"]).spell(1)
    '$999!'
    """
    block = _Block([text.encode(errors="replace") for text in texts])
    drawn = block.translated(_shape, "")
    inked = drawn != ord(" ")
    edges = np.flatnonzero(inked[1:] != inked[:-1]) + 1
    return block.spans(drawn, edges[::2], edges[1::2])


def lengths(texts: Sequence[str]) -> Tokens:
    """One token for each text: its length, to within a factor of 1.4.

    >>> lengths(["x" * 100]).spell(0)
    'about 108 characters'
    """
    sizes = np.fromiter(map(len, texts), float, len(texts))
    steps = np.frexp(sizes**2)[1]  # exact, where a logarithm could round either way
    hashes = scrambled(~steps.astype(np.uint64))
    return Tokens(
        hashes,
        np.arange(len(texts)),
        lambda i: f"about {2 ** (steps[i] / 2 - 0.25):.0f} characters",
    )


def grams(texts: Sequence[str]) -> Tokens:
    """Every run of four characters, in lower case."""
    padded = [f" {text.casefold()} " for text in texts]
    whole = "".join(padded)
    points = _code_points(whole).astype(np.uint64)
    owners = np.repeat(np.arange(len(padded)), list(map(len, padded)))
    twos = points[:-1] << np.uint64(21) | points[1:]
    starts = np.flatnonzero(owners[:-3] == owners[3:])
    hashes = (scrambled(twos[:-2]) + twos[2:])[starts]
    return Tokens(hashes, owners[starts], lambda i: whole[starts[i] : starts[i] + 4])


def normalized(text: str) -> str:
    r"""Text with one spelling for characters that look alike, and without invisible ones.

    >>> normalized("\uff26r\u200bee")
    'Free'
    """
    if text.isascii():
        return text
    if _INVISIBLE.search(_beyond_ascii(text)):
        text = _INVISIBLE.sub("", text)
    # In pieces, because normalising is quadratic in a run of combining marks.
    pieces = (text[start : start + 2048] for start in range(0, len(text), 2048))
    return "".join(unicodedata.normalize("NFKC", piece) for piece in pieces)


def scrambled(values: Hashes) -> Hashes:
    """A one-to-one mixing of the bits."""
    mixed = values * _ODD
    mixed ^= mixed >> 29
    mixed *= _ODD
    return mixed


class _Block:
    """Texts laid end to end in UTF-8, with a line feed on both sides of each."""

    def __init__(self, texts: Sequence[bytes]) -> None:
        self._bytes = bytearray(b"\n").join([b"", *texts, b" " * 8])
        self._bounds = np.cumsum(np.fromiter(map(len, [b"", *texts]), int) + 1) - 1
        self.octets: Octets = np.frombuffer(self._bytes, np.uint8)

    def translated(self, rule: Callable[[str, str], int], inside: str) -> Octets:
        """For each byte, what `rule` says of the character that it is part of."""
        result = np.frombuffer(self._bytes.translate(_table(rule, inside)), np.uint8)
        if not self._bytes.isascii():
            wide = np.flatnonzero(self.octets > 127)
            points = _code_points(self.octets[wide].tobytes().decode())
            table = np.zeros(int(points.max()) + 1, np.uint8)
            table[points] = 1
            present = np.flatnonzero(table.view(bool))
            table[present] = [rule(chr(point), inside) for point in present.tolist()]
            result[wide] = np.repeat(table[points], 2 + (points > 0x7FF) + (points > 0xFFFF))
        return result

    def spans(self, octets: Octets, starts: Integers, ends: Integers) -> Tokens:
        """The tokens that lie between these offsets, hashed eight bytes at a time."""
        eights: Hashes = np.ndarray(len(octets) - 7, "<u8", octets, strides=(1,))
        sizes = ends - starts
        hashes = eights[starts] & _FIRST_BYTES.take(sizes, mode="clip")
        longer = np.flatnonzero(sizes > 8)
        for done in range(8, WORD_BYTES, 8):
            left = sizes[longer] - done
            more = eights[starts[longer] + done] & _FIRST_BYTES.take(left, mode="clip")
            hashes[longer] = scrambled(hashes[longer]) ^ more
            longer = longer[left > 8]
        per_text = np.diff(np.searchsorted(starts, self._bounds))

        def spell(index: int) -> str:
            return (
                octets[starts[index] : ends[index]][:WORD_BYTES].tobytes().decode(errors="ignore")
            )

        return Tokens(scrambled(hashes), np.repeat(np.arange(len(per_text)), per_text), spell)


def _folded(text: str) -> bytes:
    """The text in lower case and UTF-8."""
    if not text.isascii() and (others := _beyond_ascii(text)) != others.casefold():
        text = text.casefold()
    return text.encode(errors="replace").lower()


def _beyond_ascii(text: str) -> str:
    """The characters outside ASCII. Most texts have few, which spares slow steps on the rest."""
    return text.encode(errors="replace").translate(None, _ASCII).decode()


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "replace"), "<u4")


@cache
def _table(rule: Callable[[str, str], int], inside: str) -> bytes:
    return bytes(rule(chr(point), inside) for point in range(128)).ljust(256, b"\0")


@cache
def _kind(character: str, inside: str) -> int:
    if character.isascii():
        return _LETTER if character.isalnum() or character in inside else _GAP
    group = unicodedata.category(character)
    if group[0] in "LMN" and not _UNSPACED.match(character):
        return _LETTER
    # Unassigned characters count as symbols, which most become in later versions of Unicode.
    return _GAP if group[0] in "PZ" or group in ("Cc", "Cf") else _ALONE


@cache
def _shape(character: str, _: str) -> int:
    if character.isspace():
        return ord(" ")
    if character.isalnum():
        return ord("9" if character.isdigit() else "A" if character.isupper() else "a")
    return ord(character if character.isascii() else "?")
