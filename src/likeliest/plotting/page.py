"""The report: one HTML page that needs no other file and runs no script."""

import base64
import io
from collections.abc import Sequence
from os import PathLike

from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from matplotlib.figure import Figure

from likeliest._writing import atomically
from likeliest.plotting.canvas import write
from likeliest.wording import Page, printable


def write_report(
    path: str | PathLike[str],
    title: str,
    command: str,
    sections: Sequence[tuple[str, Page | Figure]],
) -> None:
    """Sections of words and tables, or of one picture each, and the command that made them."""
    shown = []
    for words, content in sections:
        heading = printable(words)
        if isinstance(content, Figure):
            shown.append({"heading": heading, "picture": _base64_png(content)})
        else:
            shown.append({"heading": heading, "words": Markup(content.html)})  # escaped by Page
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
    template = environment.get_template("page.html")
    page = template.render(title=printable(title), command=printable(command), sections=shown)
    with atomically(path) as stream:
        stream.write(page.encode())


def _base64_png(figure: Figure) -> str:
    picture = io.BytesIO()
    write(figure, picture, "png")
    return base64.b64encode(picture.getvalue()).decode()
