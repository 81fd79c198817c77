import signal
import sys
from pathlib import Path

import pytest

from likeliest.cli.main import main


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, **files):
        for name, content in files.items():
            Path(name).write_text(content, encoding="utf-8")
        words = [
            word
            for each in arguments
            for word in (each.split(" ") if isinstance(each, str) else [str(each)])
        ]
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
