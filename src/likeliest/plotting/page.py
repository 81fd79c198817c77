"""The report: one HTML page that needs no other file and runs no script."""

import base64
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from likeliest import __version__
from likeliest._writing import atomically
from likeliest.wording import Page, printable


@dataclass(frozen=True)
class Picture:
    """A PNG in base 64, and how to read it."""

    png: str
    caption: str
    wide: bool  # too wide to share a row

    @classmethod
    def of(cls, plot: Callable[..., Figure], caption: str, **options: object) -> Self:
        """What a `plot` method draws with these options."""
        with tempfile.TemporaryDirectory() as folder:
            figure = plot(path=(path := Path(folder, "picture.png")), **options)
            png = base64.b64encode(path.read_bytes()).decode()
        return cls(png, caption, figure.get_figwidth() > 7)


@dataclass(frozen=True)
class Section:
    """Words and tables, and under them pictures."""

    heading: str
    words: Page | None = None
    pictures: Sequence[Picture] = ()


def write_report(
    path: str | PathLike[str],
    title: str,
    sections: Sequence[Section],
    details: Sequence[Section],
    command: str,
) -> None:
    """The sections, the first of which is the conclusion; the details; and what made the page."""
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
    environment.filters["printable"] = printable
    page = environment.get_template("page.html").render(
        title=title, sections=sections, details=details, command=command, version=__version__
    )
    with atomically(path) as stream:
        stream.write(page.encode())
