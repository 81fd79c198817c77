"""The report of `likeliest evaluate`."""

from pathlib import Path

from likeliest.cli.output import save_report
from likeliest.decisions.evaluation import Evaluation
from likeliest.plotting.page import Picture, Section


def save_evaluation_report(path: Path, found: Evaluation, title: str) -> None:
    """The figures, and their pictures."""
    save_report(
        path,
        title,
        [Section("Decisions", found.summary(), [Picture.of(found.plot, "Diagnostics")])],
        [],
    )
