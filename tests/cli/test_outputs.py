"""Writing results loses nothing, and leaves nothing behind."""

import os
import signal
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest

import likeliest as lk
from likeliest.io import spool
from likeliest.io.results import write_table

TWO_CLASSES = "x,y\n1,a\n2,a\n4,b\n6,b\n"
LIKELIEST = [sys.executable, "-m", "likeliest"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs /dev/fd and signals")


@pytest.mark.parametrize(
    ("arguments", "mode", "stream"),
    [("predict m - --output d", "rb", "stdin"), ("predict m d", "ab", "stdout")],
)
def test_an_input_is_not_written_to_through_a_redirection(run, arguments, mode, stream):
    run("train d --target y --output m", d=TWO_CLASSES)
    with Path("d").open(mode) as file:
        done = subprocess.run(
            [*LIKELIEST, *arguments.split()], stderr=subprocess.PIPE, **{stream: file}
        )
    assert done.returncode == 1
    assert b"the input" in done.stderr
    assert Path("d").read_text() == TWO_CLASSES


@pytest.mark.parametrize(
    "arguments",
    ["fit d --report o --output ./o", "evaluate d --target y --plot o.svg --report o.svg"],
)
def test_two_outputs_cannot_be_one_file(run, arguments):
    assert "Two outputs" in run(arguments, status=1, d=TWO_CLASSES).err
    assert [path.name for path in Path().iterdir()] == ["d"]


@posix
def test_output_to_standard_output_is_added_to_a_log(run):
    run("train d --target y --output m", d=TWO_CLASSES, log="earlier\n")
    with Path("log").open("ab") as log:
        subprocess.run(
            [*LIKELIEST, "predict", "m", "d", "--output", "/dev/stdout"], stdout=log, check=True
        )
    assert Path("log").read_text() == "earlier\n" + run("predict m d").out


@posix
def test_a_model_is_whole_in_a_descriptor_that_appends(run):
    with Path("m").open("ab") as file:
        run(f"fit d --family poisson --output /dev/fd/{file.fileno()}", d=TWO_CLASSES)
    assert lk.load("m").params == {"rate": 3.25}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full disk")
@pytest.mark.parametrize("name", ["out.parquet", "out.csv"])
def test_a_full_disk_gets_one_message(run, name):
    run("train d --target y --output m", d=TWO_CLASSES)
    Path(name).symlink_to("/dev/full")
    (message,) = run("predict m d --output", name, status=1).err.splitlines()
    assert name in message
    assert "No space left" in message


@pytest.mark.parametrize("limit", [1, spool.MEMORY_BYTES])
def test_parquet_keeps_a_fraction_that_first_appears_late(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(spool, "MEMORY_BYTES", limit)
    monkeypatch.setattr(spool, "_PIECE_BYTES", limit)
    batches = [pl.DataFrame({"x": [5], "note": [None]}), pl.DataFrame({"x": [5.75], "note": ["a"]})]
    write_table(batches, tmp_path / "o.parquet")
    assert pl.read_parquet(tmp_path / "o.parquet").rows() == [(5, None), (5.75, "a")]


def test_durations_lists_and_bytes_are_carried_into_text_formats(tmp_path):
    table = pl.DataFrame({"wait": [timedelta(days=1, hours=2)], "tags": [[1]], "key": [b"\xff"]})
    write_table([table], tmp_path / "o.csv")
    assert (tmp_path / "o.csv").read_text() == "wait,tags,key\nP1DT2H,[1],ff\n"
    write_table([table], tmp_path / "o.jsonl")
    assert pl.read_ndjson(tmp_path / "o.jsonl").row(0) == ("PT93600S", [1], "ff")


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_stopped_training_leaves_no_rows_in_the_temporary_folder(tmp_path, name):
    program = (
        "from likeliest.io import spool; spool.MEMORY_BYTES = spool._PIECE_BYTES = 1\n"
        "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)\n"
        "from likeliest.cli.main import main; main()"
    )
    command = [sys.executable, "-c", program, "train", "-", "--target", "y", "--output", "m"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=tmp_path, env=environment) as process:
        process.stdin.write(b"x,y\n")
        for _ in range(100):
            process.stdin.write((b"1.5," + b"a" * 200 + b"\n") * 5000)
            if spooled := list(tmp_path.glob("likeliest-*/*.arrow")):
                break
        process.stdin.flush()
        assert spooled
        process.send_signal(signal.Signals[name])
        assert process.wait(30) == 128 + signal.Signals[name]
    assert not list(tmp_path.rglob("*.arrow"))


def test_control_codes_in_a_group_or_column_reach_no_page_or_terminal(run):
    rows = "".join(f"{x},a\x1b[31m\u202e\n" for x in (1, 2, 6)) + "-1,b\x9b\n"
    options = "--by g\x07 --family exponential --quantile 0.5 --truth rate=1 --report r.html"
    printed = run("fit d", options, d="x\x1b,g\x07\n" + rows)
    for shown in (printed.out + printed.err, Path("r.html").read_text(encoding="utf-8")):
        assert r"a\x1b[31m\u202e" in shown
        assert shown.replace("\n", "").isprintable()


def test_a_loss_for_a_class_that_the_model_lacks_is_refused(run):
    run("train d --target y --output m", d=TWO_CLASSES)
    extra = "action,a,b,fraud\ngo,0,1,900\nstop,1,0,0\n"
    assert "column for 'fraud'" in run("predict m d --loss l", status=1, l=extra).err
    assert "column for 'fraud'" in run("evaluate d --target y --loss l", status=1).err
    remarks = ",action,a,b,why\n0,go,0,1,cheap\n1,stop,1,0,safe\n"
    assert (
        run("predict m d --loss l", l=remarks).out
        == run("predict m d --loss l", l="action,a,b\ngo,0,1\nstop,1,0\n").out
    )
