"""The manual and the examples run, and imports go one way."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import scipy.linalg  # noqa: F401  (a limit reaches only the libraries that are loaded)
from threadpoolctl import threadpool_limits

import likeliest as lk
from likeliest.distributions.catalogue import FAMILIES, family_named

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# A block of code, and its output if a block of text follows at once.
BLOCKS = re.compile(r"```(python|sh)\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?")
HALF_NORMAL = """
import numpy as np
import likeliest as lk

class HalfNormal(lk.Family):
    scale: float = lk.parameter(lk.POSITIVE)
    support = lk.POSITIVE

    def log_density(self, x):
        return np.log(np.sqrt(2 / np.pi) / self.scale) - (x / self.scale) ** 2 / 2
"""


@pytest.fixture
def one_thread():
    """Idle threads of the linear algebra would spin on the cores that other tests need."""
    with threadpool_limits(1):
        yield


@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_code_block_runs_and_prints_the_figures_shown(page, run, capsys, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def shell(line):
        """A plain command runs in this process, which saves a second of imports."""
        if line.startswith("likeliest ") and not re.search("[<>|]", line):
            return run(shlex.split(line)[1:]).out
        done = subprocess.run(["bash", "-c", line], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    names = {"__name__": "manual"}
    for language, code, shown in BLOCKS.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec", dont_inherit=True), names)
            printed = capsys.readouterr().out
        elif os.name == "posix":
            printed = "".join(map(shell, code.replace("\\\n", "").splitlines()))
        else:
            continue
        figures = map(float, NUMBER.findall(printed))  # `in` uses it up, so order counts
        for figure in NUMBER.findall(shown):
            assert pytest.approx(float(figure), rel=0.01) in figures, printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\(([\w./-]+\.(?:md|png))", page.read_text(encoding="utf-8")):
        assert (page.parent / link).exists()


@pytest.mark.parametrize(
    ("script", "words"),
    [("lifetimes", "10% fail by"), ("return_level", "100-year level"), ("credit", "realised risk")],
)
def test_an_example_runs(script, words, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{script}.py"))
    assert words in capsys.readouterr().out


def test_training_on_a_table_does_without_scikit_learn(tmp_path):
    arguments = [
        "train",
        ROOT / "examples" / "pumps.csv",
        "--target",
        "site",
        "--output",
        tmp_path / "m",
    ]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "likeliest", *arguments],
        capture_output=True,
        text=True,
    )
    assert "Learnt 2 classes" in done.stderr
    assert "sklearn" not in done.stderr


def test_a_new_family_needs_only_its_file(tmp_path):
    package = shutil.copytree(ROOT / "src" / "likeliest", tmp_path / "likeliest")
    (package / "distributions" / "families" / "half_normal.py").write_text(HALF_NORMAL)
    script = """
import likeliest as lk
x = [0.5, 1.0, 1.5, 3.0]
lk.save(lk.compare(x)["half_normal"], "saved")
print(lk.load("saved").distribution.scale)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) == pytest.approx((12.5 / 4) ** 0.5)  # the root mean square


def test_every_family_is_exported():
    for name in FAMILIES:
        assert getattr(lk, family_named(name).__name__) is family_named(name)
