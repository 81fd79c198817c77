"""Run us beside the peers: `python benchmarks/speed.py [TOPIC ...] [--only WORDS]`.

A topic is a file `speed_TOPIC.py` in this folder, whose `races()` yields its rows.
"""

import argparse
import importlib
from pathlib import Path

TOPICS = sorted(
    file.stem.removeprefix("speed_") for file in Path(__file__).parent.glob("speed_*.py")
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", default=TOPICS, help=", ".join(TOPICS))
    parser.add_argument("--only", default="", help="run the rows whose name holds these words")
    options = parser.parse_args()
    print("| Work | Peer | Peer, ms | Ours, ms | Ratio | Target |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for topic in options.topics:
        for race in importlib.import_module(f"speed_{topic}").races():
            if options.only in race.work:
                ours, peer = race.run()
                missed = "" if peer / ours >= race.must else " (missed)"
                cells = [race.work, race.peer_name, _rounded(peer * 1e3), _rounded(ours * 1e3)]
                cells += [_rounded(peer / ours), f"{race.must:g}{missed}"]
                print(f"| {' | '.join(cells)} |", flush=True)


def _rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


if __name__ == "__main__":
    main()
