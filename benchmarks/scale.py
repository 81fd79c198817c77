"""Time and peak memory of the commands on large files: `python benchmarks/scale.py [ROWS ...]`.

Each file has nine numeric columns and a class. Fifty million rows need 15 GB of temporary disk.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

COMMANDS = {
    "train": "train {file} --target y --output m",
    "train, Gaussian": "train {file} --target y --output g --model gaussian",
    "predict": "predict m {file} --output out{suffix}",
    "fit": "fit {file} --column x0 --family weibull",
}


def pieces(rows):
    rng = np.random.default_rng(0)
    for first in range(0, rows, 250_000):
        y = rng.integers(3, size=min(250_000, rows - first))
        columns = {f"x{j}": rng.normal(10 + y * j / 8).round(6) for j in range(9)}
        yield pl.DataFrame(columns | {"y": pl.Series(["a", "b", "c"]).gather(y)})


def write(path, rows):
    if path.suffix == ".parquet":
        with pq.ParquetWriter(path, next(pieces(1)).to_arrow().schema) as writer:
            for piece in pieces(rows):
                writer.write_table(piece.to_arrow())
        return
    with path.open("wb") as stream:
        for number, piece in enumerate(pieces(rows)):
            stream.write(piece.write_csv(include_header=not number).encode())


def measure(arguments, folder):
    """Seconds, and the peak resident memory in MB as Linux counts it."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "likeliest", *arguments.split()]
    process = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(process.stderr.read().decode())
    return time.perf_counter() - start, usage.ru_maxrss / 1000


if __name__ == "__main__":
    print("| Command | Format | Rows | Seconds | Peak MB |\n| --- | --- | ---: | ---: | ---: |")
    for suffix in (".parquet", ".csv"):
        for rows in map(int, sys.argv[1:] or [5_000_000, 50_000_000]):
            with tempfile.TemporaryDirectory() as folder:
                write(file := Path(folder) / f"data{suffix}", rows)
                for name, command in COMMANDS.items():
                    seconds, peak = measure(command.format(file=file.name, suffix=suffix), folder)
                    print(
                        f"| {name} | {suffix[1:]} | {rows:,} | {seconds:.1f} | {peak:.0f} |",
                        flush=True,
                    )
