"""Run likeliest from this checkout, with nothing installed but Python and pip.

    python run.py ARGUMENTS...   the `likeliest` command
    python run.py test           the tests
    python run.py lint           ruff, mypy and the layers of imports
    python run.py docs           the manual and the reference, as site/index.html
    python run.py benchmark      the speed table, beside the peers

Each sets up what it needs in the folder .venv, once.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# job: the extras that it needs, and its steps
JOBS = {
    "test": ("[dev]", [["-m", "pytest", "-q", "-n", "2", "--dist", "loadgroup"]]),
    "lint": (
        "[dev]",
        [
            ["-m", "ruff", "check"],
            ["-m", "ruff", "format", "--check"],
            ["-m", "mypy"],
            ["-c", "from importlinter.cli import lint_imports_command as main; main()"],
        ],
    ),
    "docs": ("[docs]", [["-m", "mkdocs", "build"]]),
    "benchmark": ("[bench]", [["benchmarks/speed.py"]]),
}


def install(extras: str) -> None:
    settings, stamp = (ROOT / "pyproject.toml").read_bytes(), VENV / f"installed{extras}"
    if stamp.exists() and stamp.read_bytes() == settings:
        return
    print(f"Installing likeliest{extras} into {VENV} ...", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True)
    command = [PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extras}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}The installation failed; pip's reason is above.")
    stamp.write_bytes(settings)


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in JOBS:
        install("")
        return subprocess.call([PYTHON, "-m", "likeliest", *arguments])
    extras, steps = JOBS[arguments[0]]
    install(extras)
    return max(subprocess.call([PYTHON, *step, *arguments[1:]], cwd=ROOT) for step in steps)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
