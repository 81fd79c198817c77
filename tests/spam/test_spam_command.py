import json
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from likeliest.cli.spam import app


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_the_commands_in_turn(invented, as_mbox, spam_command, tmp_path):
    db, ham, spam = (tmp_path / name for name in ("new/spam.db", "ham", "spam"))
    ham.write_bytes(as_mbox(invented.ham))
    spam.write_bytes(as_mbox(invented.spam))
    assert (
        "100 new messages as spam"
        in invoke("learn", "--db", db, "--ham", ham, "--spam", spam).stdout
    )
    both = as_mbox([invented.new_spam, invented.new_ham])
    lines = spam_command("classify", "--db", db, "--json", given=both).stdout.splitlines()
    assert [json.loads(line)["verdict"] for line in lines] == ["spam", "ham"]
    assert json.loads(invoke("evaluate", "--ham", ham, "--spam", spam, "--json").stdout)["auc"] == 1
    assert json.loads(invoke("prune", "--db", db, "--keep", 50, "--json").stdout)["tokens"] == 50
    assert invoke("forget", "--db", db, ham).stdout == "Forgot 100 messages.\n"
    assert "never knew 100 messages" in invoke("forget", "--db", db, ham).stderr
    assert re.search(r"ham +0\nspam +100\n", invoke("stats", "--db", db).stdout)


def test_a_mistyped_path_changes_nothing(invented, spam_command, tmp_path):
    done = spam_command(
        "learn", "--db", "db", "--ham", "-", "--spam", "typo", given=invented.new_ham, cwd=tmp_path
    )
    assert (done.returncode, done.stdout) == (1, b"")
    assert done.stderr == b"Error: There is no mail at typo: no such file or folder.\n"
    assert not any(tmp_path.iterdir())


def test_filter_adds_one_line_and_loads_nothing_heavy(taught, invented):
    command = [sys.executable, "-X", "importtime", "-m", "likeliest", "spam", "filter"]
    message = invented.new_spam + b"\xff\0\r\nno final newline"
    done = subprocess.run([*command, "--db", taught.path], input=message, capture_output=True)
    header, rest = done.stdout.split(b"\n", 1)
    assert (done.returncode, rest) == (0, message)
    assert re.match(rb"X-Likeliest: spam, probability=(0\.99|1\.00)", header)
    assert b" numpy" in done.stderr
    assert not re.search(rb" (scipy|sklearn|polars|pydantic|numba|rich)\b", done.stderr)


def test_exit_codes_are_bogofilters(taught, invented, spam_command, tmp_path):
    def code(message, *options):
        (tmp_path / "m").write_bytes(message)
        options = "--db", taught.path, "--exit-codes", *options
        filtered = spam_command("filter", *options, given=message)
        assert filtered.stdout.endswith(message)
        assert invoke("classify", *options, tmp_path / "m").exit_code == filtered.returncode
        return filtered.returncode

    assert code(invented.new_spam) == 0
    assert code(invented.new_ham) == 1
    assert code(invented.new_ham, "--loss-unsure", 0) == 2
    assert code(invented.new_ham, "--db", tmp_path / "absent") == 3
    assert code(invented.new_ham, "--loss-lost", "much") == 3


@pytest.mark.parametrize(("store", "cause"), [("absent", b"no spam store"), ("junk", b"damaged")])
def test_filter_passes_mail_on_without_a_store(store, cause, invented, spam_command, tmp_path):
    (tmp_path / "junk").write_bytes(b"junk" * 1000)
    done = spam_command("filter", "--db", tmp_path / store, given=invented.new_ham)
    assert (done.returncode, done.stdout) == (0, invented.new_ham)
    assert cause in done.stderr
    assert not (tmp_path / "absent").exists()


def test_mail_reaches_the_terminal_as_plain_text(trained, tmp_path):
    hostile = tmp_path / "\x1b[2J.eml"
    hostile.write_bytes("Subject: \x1b]0;title\a\n\n\x1b[31m[bold]red\x9b \u202eevil\n".encode())
    trained.learn(hostile, "spam")
    shown = invoke("explain", "--db", trained.path, "--top", 99, hostile).stdout
    assert r"\x1b[99a[aaaa]" in shown
    shown += invoke("classify", "--db", trained.path, hostile).stdout
    assert shown.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "name", [each.name or each.callback.__name__ for each in app.registered_commands]
)
def test_every_help_has_an_example(name):
    assert f"Example: likeliest spam {name}" in invoke(name, "--help").stdout
