"""What a reader sees of some HTML, found in one pass over its tags.

A standard HTML5 parser is no choice for hostile input: its tree can grow with the square of the
page, to hundreds of megabytes for a dozen kilobytes of unclosed tags.
"""

import html
import re
from collections import deque
from sys import intern
from typing import Any, NamedTuple, TypeAlias

from likeliest.spam.styles import PLAIN, Appearance, Selectors, StyleSheet, condensed, styled

HTML_TAGS = 20_000
HTML_DEPTH = 512  # as in browsers

# Any other element, an invented one too, does not split a word.
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "body", "br", "button", "caption", "center"),
    *("dd", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "hr", "img", "input", "li", "main", "nav", "ol"),
    *("option", "p", "pre", "section", "select", "table", "td", "textarea", "th", "tr", "ul"),
}
_VOID = {"area", "base", "br", "col", "embed", "head", "hr", "img", "input", "link", "meta", "wbr"}
_UNSHOWN = ("template", "datalist", "audio", "video", "desc")
_RAW_TEXT = ("style", "script", "title", "iframe", "noframes", "noembed")
# Elements that end where the next of their kind begins, unless that is straight within a parent.
_PARENTS = {
    **dict.fromkeys(("td", "th"), ("tr",)),
    **dict.fromkeys(("dd", "dt"), ("dl",)),
    **dict.fromkeys(("p", "a"), ("td",)),
    "tr": ("table", "tbody"),
    "li": ("ul", "ol"),
    "option": ("select",),
}

_MARKUP = re.compile(
    r"<(/[a-zA-Z][^>]*+"
    + "".join(
        rf"|[{it[0]}{it[0].upper()}](?i:{it[1:]}(?=[\s/>]).*?(?:</{it}[^>]*+|\Z))"
        for it in _RAW_TEXT
    )
    + r"""|[a-zA-Z][^>=]*+(?:=\s*+(?:"[^"]*+"|'[^']*+'|)[^>=]*+)*"""
    + r"|!--(?:-?(?=>)|.*?(?:--!?(?=>)|\Z))|[!?/][^>]*+)>?",
    re.S | re.A,
)
_NAME = re.compile(r"(/?)([a-zA-Z][^\s/>]*+)", re.A)
_ATTRIBUTE = re.compile(r"""([^\s/>=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]*+)))?""")
_ADDRESS = re.compile(r"""://[^\s"'<>)]*+""")
_LONG_NUMBER = re.compile(r"&#\d{9,}")
_CACHED_TAGS, _CACHED_CHARACTERS = 1 << 16, 400


class Page(NamedTuple):
    """The visible text, the alt text of the images, and the visible tags that hold addresses."""

    text: str
    alt_text: list[str]
    links: list[str]


# Plain tuples, which are the quickest to make and to unpack. An opening tag is: whether it is void,
# its parents, its selectors, the CSS that its other attributes stand for, its style, its alt text.
_Opening = tuple[bool, tuple[str, ...], Selectors, str, str, str]
# A tag's name, what it puts between the words on either side, and None if it is an end tag.
_Tag = tuple[str, str, _Opening | None]
_NO_TAG: _Tag = "", "", None
# The appearance and the selectors around an element, and then the same for its parent.
_Outside: TypeAlias = tuple[Appearance, Selectors, Any]


class _Tags(dict[str, _Tag]):
    """Tags by their source. Most recur, or differ only in an address."""

    def __missing__(self, source: str) -> _Tag:
        bare = _ADDRESS.sub("", source) if "://" in source else source
        tag = self.get(bare) or _parse(bare)
        if len(self) > _CACHED_TAGS:
            self.clear()
        if len(source) < _CACHED_CHARACTERS:
            self[source] = self[bare] = tag
        return tag


_tags = _Tags()


def read_page(markup: str) -> Page:
    """Read HTML as a mail program shows it.

    >>> read_page("<p>ch<b>e</b>ap <span style='color: white'>agenda</span>").text.split()
    ['cheap']
    """
    pieces = _MARKUP.split(markup, HTML_TAGS)
    if len(pieces) > 2 * HTML_TAGS:
        pieces[-1] = ""
    sources = pieces[1::2]
    sheets = (it for it in sources if it[0] in "sS" and it[:5].lower() == "style")
    sheet = StyleSheet([source.partition(">")[2] for source in sheets])
    selected = sheet.selectors
    texts, alt_text, links = [pieces[0]], [], []
    # The open elements from the innermost, and the state to go back to when each one ends. Every
    # tag of a mailbox passes through this loop, so it makes few calls.
    names = deque(["html"], HTML_DEPTH)
    outside: _Outside = PLAIN, frozenset(), None
    look, context, _ = outside
    for source, text in zip(sources, pieces[2::2], strict=True):
        name, gap, opening = _tags[source]
        if opening is None:
            own = look
            if names[0] is name and len(names) > 1:
                names.popleft()
                look, context, outside = outside
            elif name in names:
                look, context, outside = _close(name, names, (look, context, outside))
        else:
            void, parents, selectors, hints, style, alt = opening
            if parents and names[0] not in parents and name in names:
                look, context, outside = _close(name, names, (look, context, outside))
            own, within = look, context
            if selected and not selectors.isdisjoint(selected):
                rules, within = sheet.match(selectors, context)
                hints += rules
            if hints or style:
                own = styled(look, hints + style)
            if own.displayed and "://" in source:
                links.append(source)
            if alt and own.displayed:
                alt_text.append(alt)
            if not void:
                names.appendleft(name)
                outside = look, context, outside
                look, context = own, within
        if gap and own.displayed:
            texts.append(gap)
        if text and (look.legible or text.isspace()):
            texts.append(text)
    return Page(_unescaped("".join(texts)), alt_text, links)


def _close(name: str, names: deque[str], state: _Outside) -> _Outside:
    """End the innermost element of this name, unless it lies outside the current table."""
    depth = names.index(name)
    if depth < len(names) - 1 and not ("table" in names and names.index("table") < depth):
        for _ in range(depth + 1):
            names.popleft()
            state = state[2]
    return state


def _parse(source: str) -> _Tag:
    if not (found := _NAME.match(source)) or (name := intern(found[2].lower())) in _RAW_TEXT:
        return _NO_TAG
    gap = " " if name in _BLOCKS else ""
    if found[1]:
        return _NO_TAG if name in ("body", "html") else (name, gap, None)
    pairs = _ATTRIBUTE.findall(source, found.end())
    given = {key.lower(): a or b or c for key, a, b, c in reversed(pairs)}
    selectors = [name]
    if "class" in given:
        selectors += [f".{each}" for each in given["class"].lower().split()]
    if "id" in given:
        selectors.append(f"#{given['id'].lower()}")
    pictured = name == "img" and {given.get("width"), given.get("height")}.isdisjoint(("0", "1"))
    alt = _unescaped(given.get("alt", "")) if pictured else ""
    style = condensed(_unescaped(given["style"])) if "style" in given else ""
    css = _hints(name, given), style
    return name, gap, (name in _VOID, _PARENTS.get(name, ()), frozenset(selectors), *css, alt)


def _hints(name: str, given: dict[str, str]) -> str:
    css = ""
    if "hidden" in given or name in _UNSHOWN:
        css += "display:none;"
    if name == "a" and "href" in given:
        css += "color:blue;"
    if name == "font" and "size" in given:
        css += "font-size:medium;"
    if color := given.get("color" if name == "font" else "text" if name == "body" else ""):
        css += f"color:{color[:30].strip().lower()};"
    if name in ("body", "table", "tr", "td", "th"):
        if color := given.get("bgcolor"):
            css += f"background:{color[:30].strip().lower()};"
        if given.get("background"):
            css += "background:url();"
    return css


def _unescaped(text: str) -> str:
    if "&" not in text:
        return text
    return html.unescape(_LONG_NUMBER.sub("", text.replace("&nbsp;", " ")))
