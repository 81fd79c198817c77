"""Colors, line styles and safe labels."""

from collections.abc import Iterable
from itertools import cycle, islice
from typing import NamedTuple

from matplotlib import colormaps
from matplotlib.colors import to_hex

from likeliest.wording import printable

# Okabe and Ito's palette, which color-blind readers can tell apart, without its faint yellow.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED, GRAY = COLORS[0], COLORS[1], "#999999"
_MANY_COLORS = [to_hex(colormaps["tab20"](at)) for at in (*range(0, 20, 2), *range(1, 20, 2))]


class Style(NamedTuple):
    """How one series is drawn, and its words in the legend."""

    name: str
    color: str
    line: str = "-"
    marker: str = "o"


FITTED, TRUE, DATA = Style("fitted", BLUE), Style("true", RED, "--", "s"), Style("data", "black")


def styles(names: Iterable[object], longest: int = 28, skip: int = 0) -> list[Style]:
    """A style for each. Lines and markers differ too, so that they can be told apart in print."""
    shown = labels(names, longest)
    colors = COLORS if len(shown) <= len(COLORS) else _MANY_COLORS
    looks = islice(
        zip(cycle(colors), cycle(("-", "--", "-.", ":")), cycle("os^Dv<>P*")), skip, None
    )
    return [Style(name, *look) for name, look in zip(shown, looks, strict=False)]


def labels(texts: Iterable[object], longest: int) -> list[str]:
    """`label` of each, with as much more room as it takes to keep them apart."""
    texts = list(map(str, texts))
    for room in (longest, 2 * longest):
        if len(set(shown := [label(text, room) for text in texts])) == len(set(texts)):
            break
    return shown


def label(text: object, longest: int = 48) -> str:
    """Users' text, which Matplotlib must not take for mathematics or hide from a legend.

    Long text loses its middle, since names tend to differ at their ends.

    >>> label("the northern coast, site 12", 15)
    'the nor…site 12'
    """
    shown = printable(str(text))
    if len(shown) > longest:
        shown = f"{shown[: longest // 2]}…{shown[-((longest - 1) // 2) :]}"
    if shown.startswith("_"):
        shown = " " + shown
    return shown.replace("$", r"\$")
