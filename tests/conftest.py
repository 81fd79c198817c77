import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from likeliest.cli.main import main

os.environ["MPLBACKEND"] = "agg"

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data beside the checkout."""
    if not SHARED.is_dir():
        if os.environ.get("LIKELIEST_REQUIRE_SHARED"):
            pytest.fail("the reference data in ../shared is required here, and is absent")
        pytest.skip("the reference data in ../shared is absent")
    return SHARED


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """The command, in this process and in a new folder. A list's words are taken whole."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, **files):
        for name, content in files.items():
            Path(name).write_text(content, encoding="utf-8")
        parts = (each.split(" ") if isinstance(each, str) else each for each in arguments)
        words = [str(word) for it in parts for word in (it if isinstance(it, list) else [it])]
        monkeypatch.setattr(sys, "argv", ["likeliest", *words])
        with pytest.raises(SystemExit) as exit:
            main()
        printed = capsys.readouterr()
        assert exit.value.code == status, printed.err
        return printed

    handlers = {
        each: signal.getsignal(each)
        for each in signal.Signals
        if each.name in ("SIGTERM", "SIGHUP")
    }
    yield run
    for each, handler in handlers.items():
        signal.signal(each, handler)
