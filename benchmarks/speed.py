"""Run us beside the peers: `python benchmarks/speed.py [TOPIC ...] [--only PATTERN]`.

A topic is a file `speed_TOPIC.py` in this folder, whose `races()` yields its rows. With none, those
that have targets of their own are run. Each result goes to standard error as it comes, and each
topic's table to standard output.
"""

import argparse
import importlib
import re
import sys
import warnings
from pathlib import Path

from timing import ONE_READ

TOPICS = sorted(
    file.stem.removeprefix("speed_") for file in Path(__file__).parent.glob("speed_*.py")
)
HEADLINE = "classifiers", "fits", "regression", "commands", "spam", "text"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", default=HEADLINE, help=", ".join(TOPICS))
    parser.add_argument("--only", default="", help="run the rows whose name has this pattern")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers' solvers warn a lot
    for topic in options.topics:
        rows, grid = [], {}
        for race in importlib.import_module(f"speed_{topic}").races():
            if re.search(options.only, race.name):
                ours, peer = race.run()
                mark = " (missed)" * race.missed(ours, peer)
                figures = [_rounded(each) for each in (peer * 1e3, ours * 1e3, peer / ours)]
                line = [race.name, race.peer_name, *figures, f"{race.must:g}{mark}"]
                print(" | ".join(line), file=sys.stderr)
                if race.column:
                    _enter(grid.setdefault(race.work, {}), race, ours, peer, mark)
                else:
                    rows.append(line)
        _print_table(["Work", "Peer", "Peer, ms", "Ours, ms", "Ratio", "Target"], rows, words=2)
        columns = list(dict.fromkeys(column for row in grid.values() for column in row))
        cells = [[work, *(row.get(c, (0, ""))[1] for c in columns)] for work, row in grid.items()]
        _print_table(["", *columns], cells, words=1)


def _enter(row, race, ours, peer, mark) -> None:
    """Of several peers, a cell shows the one that we lead by least."""
    text = _rounded(peer / ours, 2)
    if race.peer_name == ONE_READ:
        text = f"*{_rounded(ours / peer, 2)} reads*"
    elif ours > peer:
        text = f"**{text}** (+{_rounded((ours - peer) * 1e3, 2)} ms)"
    cell = peer / ours, text + mark
    row[race.column] = min(row.get(race.column, cell), cell)


def _print_table(header, rows, words) -> None:
    rule = ["---"] * words + ["---:"] * (len(header) - words)
    if rows:
        print(*(f"| {' | '.join(line)} |" for line in (header, rule, *rows)), "", sep="\n")


def _rounded(value: float, digits: int = 3) -> str:
    return f"{float(f'{value:.{digits}g}'):,g}"


if __name__ == "__main__":
    main()
