"""As much of CSS as decides whether text can be read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

Color: TypeAlias = tuple[float, ...] | str  # red, green and blue, or a name with no known value
Selectors: TypeAlias = frozenset[str]  # such as "p", ".note" and "#top"

LEGIBLE_PIXELS = 4  # of a font's size, or of a box that clips its text
LEGIBLE_CONTRAST = 32  # of 255, in red, green or blue
LEGIBLE_OPACITY = 0.1
OFF_SCREEN_PIXELS = 500
STYLE_CHARACTERS = 1 << 16
_RULES, _ANCESTORS = 8, 64  # these bound the work for each element

_LEAST = {"opacity": LEGIBLE_OPACITY} | dict.fromkeys(
    ("left", "top", "text-indent", "margin-left", "margin-top"), -OFF_SCREEN_PIXELS
)
_LEAST_CLIPPED = dict.fromkeys(("height", "max-height", "width", "max-width"), LEGIBLE_PIXELS)
_RELEVANT = {
    *("display", "visibility", "overflow", "font", "font-size", "color"),
    *("background", "background-color", "background-image", *_LEAST, *_LEAST_CLIPPED),
}
_WHITE, _BLACK = (255.0,) * 3, (0.0,) * 3
_NAMED: dict[str, Color] = {"black": _BLACK} | dict.fromkeys(
    re.split(" ", "white snow ivory azure whitesmoke ghostwhite floralwhite mintcream seashell"),
    _WHITE,
)
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "mm": 3.8, "cm": 38, "in": 96, "rem": 16}

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.S)
_DECLARATION = re.compile(r"(?:^|;)\s*+([a-z-]++)\s*+:\s*+([^;!]*+)(!)?")
_LENGTH = re.compile(r"(?<![\w.#])(-?(?:\d{1,9}(?:\.\d*+)?|\.\d++))([a-z%]*+)")
_HEX = re.compile(r"(?:^|#)([\da-f]{6}|[\da-f]{3})(?:ff?)?\b")
_RULE = re.compile(r"([^{}]*+)([{}]|\Z)")
_SIMPLE_SELECTOR = re.compile(r"[.#]?[\w-]+")
_SELECTOR = re.compile(r"[\w\s.#>-]+")


@dataclass(frozen=True, eq=False, slots=True)
class Appearance:
    """What an element hands down to the text within it. It is hashed by identity, for speed."""

    displayed: bool = True
    visible: bool = True
    pixels: float = 16
    color: Color = _BLACK
    background: Color = _WHITE
    legible: bool = True  # what the others come to


PLAIN = Appearance()
_shared_appearance = lru_cache(1 << 12)(Appearance)


class StyleSheet:
    """The unconditional rules that select by name, class and id, also of ancestors."""

    def __init__(self, sheets: Sequence[str]) -> None:
        self._rules: dict[str, list[tuple[tuple[int, ...], set[str], set[str], str]]] = {}
        self._ancestors: set[str] = set()
        self._matches: dict[tuple[Selectors, Selectors], tuple[str, Selectors]] = {}
        css = _COMMENT.sub("", "".join(each.rpartition("<")[0] for each in sheets).lower())
        preludes: list[str] = []
        for order, (text, brace) in enumerate(_RULE.findall(css[:STYLE_CHARACTERS])):
            if brace == "{":
                preludes.append(text.rpartition(";")[2].strip())
            elif brace and preludes:
                selectors = preludes.pop()
                always = not preludes or preludes == ["@media screen"] or preludes == ["@media all"]
                if always and (declarations := condensed(text)):
                    for selector in filter(_SELECTOR.fullmatch, selectors.split(",")):
                        self._add(selector, declarations, order)
        self.selectors = frozenset([*self._rules, *self._ancestors])

    def match(self, own: Selectors, around: Selectors) -> tuple[str, Selectors]:
        """An element's declarations, the weakest first, and the selectors around its children."""
        if (own, around) not in self._matches:
            found = sorted(
                (rank, css)
                for key in own
                for rank, needed, outer, css in self._rules.get(key, ())
                if needed <= own and outer <= around
            )
            within = around | (own & self._ancestors)
            self._matches[own, around] = "".join([css for _, css in found[-_RULES:]]), within
        return self._matches[own, around]

    def _add(self, selector: str, css: str, order: int) -> None:
        outer, _, last = " ".join(selector.replace(">", " ").split()).rpartition(" ")
        needed, ancestors = _SIMPLE_SELECTOR.findall(last), set(_SIMPLE_SELECTOR.findall(outer))
        if needed and len(self._ancestors | ancestors) <= _ANCESTORS:
            self._ancestors |= ancestors
            rank = selector.count("#"), selector.count("."), order
            rules = self._rules.setdefault(needed[-1], [])
            rules.append((rank, set(needed), ancestors, css))
            del rules[:-_RULES]


def condensed(css: str) -> str:
    """The declarations that bear on legibility, each once and of bounded length.

    >>> condensed("COLOR: red; border: 0; color: white !important")
    'color:red;color:white!;'
    """
    found = _DECLARATION.findall(_COMMENT.sub("", css.lower()))
    last = {(name, mark): value.strip()[:80] for name, value, mark in found if name in _RELEVANT}
    return "".join([f"{name}:{value}{mark};" for (name, mark), value in last.items()])


@lru_cache(1 << 12)
def styled(parent: Appearance, css: str) -> Appearance:
    """The appearance of an element with these condensed declarations."""
    found = _DECLARATION.findall(css)
    found.sort(key=lambda each: each[2])  # "!important" ones last
    style = {name.replace("background-color", "background"): it for name, it, _ in found}
    visible, pixels = parent.visible, parent.pixels
    color, background = parent.color, parent.background
    displayed = parent.displayed and not _is_removed(style)
    if "visibility" in style:
        visible = style["visibility"] not in ("hidden", "collapse")
    if size := style.get("font-size") or style.get("font"):
        pixels = _pixels(size.partition("/")[0], pixels, otherwise=16)
    if "color" in style:
        color = _color(style["color"]) or color
    if "background" in style and (own := _color(style["background"])) not in ("", "transparent"):
        background = own
    if "(" in style.get("background-image", ""):
        background = "image"
    legible = displayed and visible and pixels >= LEGIBLE_PIXELS and _contrasts(color, background)
    return _shared_appearance(displayed, visible, pixels, color, background, legible)


def _is_removed(style: dict[str, str]) -> bool:
    """Whether the element is undisplayed, transparent, clipped away or moved off the screen."""

    least = _LEAST | _LEAST_CLIPPED if style.get("overflow") in ("hidden", "clip") else _LEAST
    return style.get("display") == "none" or any(
        _pixels(style[name], 1000, 1000) < least[name] for name in style.keys() & least
    )


def _pixels(value: str, inherited: float, otherwise: float) -> float:
    """The last length in a value. That is the size in a `font`, which may begin with a weight."""
    if not (lengths := _LENGTH.findall(value)):
        return inherited if value == "inherit" else otherwise
    number, unit = lengths[-1]
    relative = {"%": inherited / 100, "em": inherited}
    return float(number) * relative.get(unit, _PIXELS.get(unit, 16))


@lru_cache(1 << 10)
def _color(value: str) -> Color:
    """The color in a value, or "" where it inherits."""
    if "url(" in value or "gradient(" in value:
        return "image"
    if found := _HEX.search(value):
        digits = found[1] if len(found[1]) == 6 else "".join(2 * digit for digit in found[1])
        return tuple(bytes.fromhex(digits))
    if value.startswith("rgb"):
        parts = [float(n) / (100 if unit else 1) for n, unit in _LENGTH.findall(value)]
        scale = 255 if "%" in value.partition(",")[0] else 1
        clear = len(parts) > 3 and parts[3] < LEGIBLE_OPACITY
        return "transparent" if clear else tuple(scale * part for part in parts[:3])
    name = value.partition(" ")[0]
    return "" if name in ("inherit", "currentcolor", "none") else _NAMED.get(name, name)


def _contrasts(color: Color, background: Color) -> bool:
    if isinstance(color, str) or isinstance(background, str):
        return color not in (background, "transparent")
    return any(abs(a - b) >= LEGIBLE_CONTRAST for a, b in zip(color, background, strict=False))
