"""What a reader sees of some HTML, found in one pass over its tags.

A standard HTML5 parser is no choice for hostile input: its tree can grow with the square of the
page, to hundreds of megabytes for a dozen kilobytes of unclosed tags.
"""

import html
import re
from functools import lru_cache
from typing import NamedTuple

from likeliest.spam.styles import PLAIN, Appearance, StyleSheet, styled

HTML_TAGS = 20_000

# Any other element, an invented one too, does not split a word.
_BLOCKS = re.compile(
    "address|article|aside|blockquote|body|br|button|caption|center|d[dlt]|div|fieldset|figure|"
    "figcaption|footer|form|h[1-6r]|header|img|input|li|main|nav|[ou]l|option|p|pre|section|select|"
    "t[dhr]|table|textarea"
)
# Elements without content, and those whose end tag mail readers ignore or imply.
_VOID = re.compile("area|base|br|col|embed|head|hr|img|input|link|meta|param|source|track|wbr")
_UNSHOWN = re.compile("template|datalist|audio|video|desc")
_RAW_TEXT = ("style", "script", "title", "iframe", "noframes", "noembed")
_ENDED_BY_NEXT = {"p", "li", "dd", "dt", "td", "th", "tr", "option", "a"}
_CONTAINERS = {"table", "ul", "ol", "dl"}

_MARKUP = re.compile(
    r"(<(?:!--(?:-?>|.*?(?:--!?>|\Z))"
    rf"|(?=[stin])({'|'.join(_RAW_TEXT)})(?=[\s/>]).*?(?:</\2|\Z)[^>]*+>?"
    r"""|/?[a-z][^>=]*+(?:=\s*+(?:"[^"]*+"|'[^']*+'|)[^>=]*+)*>?|[!?/][^>]*+>?))""",
    re.I | re.S | re.A,
)
_NAME = re.compile(r"<(/?)([a-z][^\s/>]*+)", re.I | re.A)
_ATTRIBUTE = re.compile(r"""([^\s/>=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]*+)))?""")
_LONG_NUMBER = re.compile(r"&#\d{9,}")


class Page(NamedTuple):
    """The visible text, the alt text of the images, and the addresses in the visible tags."""

    text: str
    alt_text: list[str]
    links: list[str]


class _Tag(NamedTuple):
    name: str
    closing: bool
    gap: str  # what it puts between the words on either side
    void: bool = False
    hints: str = ""  # the CSS that its old-fashioned attributes stand for
    style: str = ""
    selectors: frozenset[str] = frozenset()
    alt: str = ""
    link: str = ""


def read_page(markup: str) -> Page:
    """Read HTML as a mail program shows it.

    >>> read_page("<p>ch<b>e</b>ap <span style='color: white'>agenda</span>").text.split()
    ['cheap']
    """
    pieces = _MARKUP.split(markup, HTML_TAGS)
    if len(pieces) > 3 * HTML_TAGS:
        pieces[-1] = ""
    tags, raw_text = pieces[1::3], pieces[2::3]
    styles = (tag for tag, name in zip(tags, raw_text, strict=True) if name and name[1] in "tT")
    sheet = StyleSheet([tag.partition(">")[2] for tag in styles])
    texts, alt_text, links = [pieces[0]], [], []
    elements = _OpenElements()
    for source, text in zip(tags, pieces[3::3], strict=True):
        if tag := _parsed(source) if len(source) < 300 else _parse(source):
            if tag.closing:
                look = elements.look
                elements.close(tag.name)
            else:
                look = elements.open(tag, sheet)
            if look.displayed:
                texts.append(tag.gap)
                if tag.link:
                    links.append(tag.link)
                if tag.alt:
                    alt_text.append(_unescaped(tag.alt))
        if elements.look.legible or text.isspace():
            texts.append(text)
    return Page(_unescaped("".join(texts)), alt_text, links)


class _OpenElements:
    """The elements around the current place, and how text looks there."""

    def __init__(self) -> None:
        self.look = PLAIN
        self._context: frozenset[str] = frozenset()
        self._stack: list[tuple[str, Appearance, frozenset[str]]] = []
        self._depths: dict[str, list[int]] = {}

    def open(self, tag: _Tag, sheet: StyleSheet) -> Appearance:
        """Enter an element, and return its appearance."""
        if tag.name in _ENDED_BY_NEXT:
            self.close(tag.name)
        look, context, css = self.look, self._context, tag.hints
        if sheet.rules:
            css += sheet.matching(tag.selectors, context)
            context = context | (tag.selectors & sheet.ancestors)
        if css or tag.style:
            look = styled(look, css + tag.style)
        if not tag.void:
            self._depths.setdefault(tag.name, []).append(len(self._stack))
            self._stack.append((tag.name, self.look, self._context))
            self.look, self._context = look, context
        return look

    def close(self, name: str) -> None:
        """Leave the innermost element of this name, unless it lies outside the current table."""
        if depths := self._depths.get(name):
            depth = depths[-1]
            for container in _CONTAINERS if name == "li" else ("table",):
                if (fences := self._depths.get(container)) and fences[-1] > depth:
                    return
            while len(self._stack) > depth:
                inner, self.look, self._context = self._stack.pop()
                self._depths[inner].pop()


def _parse(source: str) -> _Tag | None:
    if not (found := _NAME.match(source)) or found[2].lower() in _RAW_TEXT:
        return None
    name = found[2].lower()
    gap = " " if _BLOCKS.fullmatch(name) else ""
    if found[1]:
        return None if name in ("body", "html") else _Tag(name, True, gap)
    pairs = _ATTRIBUTE.findall(source, found.end())
    given = {key.lower(): a or b or c for key, a, b, c in reversed(pairs)}
    selectors = [name, *(f".{each}" for each in given.get("class", "").lower().split())]
    if "id" in given:
        selectors.append(f"#{given['id'].lower()}")
    speck = not {given.get("width"), given.get("height")}.isdisjoint(("0", "1"))
    return _Tag(
        name,
        False,
        gap,
        bool(_VOID.fullmatch(name)),
        _hints(name, given),
        _unescaped(given.get("style", "")),
        frozenset(selectors),
        given.get("alt", "") if name == "img" and not speck else "",
        " ".join([value for value in given.values() if "://" in value]),
    )


def _hints(name: str, given: dict[str, str]) -> str:
    css = ""
    if "hidden" in given or _UNSHOWN.fullmatch(name):
        css += "display:none;"
    if name == "a" and "href" in given:
        css += "color:blue;"
    if name == "font" and "size" in given:
        css += "font-size:medium;"
    if color := given.get("color" if name == "font" else "text" if name == "body" else ""):
        css += f"color:{color};"
    if name in ("body", "table", "tr", "td", "th"):
        if color := given.get("bgcolor"):
            css += f"background:{color};"
        if given.get("background"):
            css += "background:url();"
    return css


def _unescaped(text: str) -> str:
    if "&" not in text:
        return text
    return html.unescape(_LONG_NUMBER.sub("", text.replace("&nbsp;", " ")))


_parsed = lru_cache(1 << 13)(_parse)  # most tags recur
