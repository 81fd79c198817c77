"""The table commands, run as a user runs them."""

import io
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.naive_bayes import GaussianNB

import likeliest as lk
from likeliest.io import spool

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
CANCER, LOSSES, PUMPS = (EXAMPLES / f"{name}.csv" for name in ("breast_cancer", "losses", "pumps"))


def test_fit_prints_json_and_shows_theta(run):
    found = json.loads(
        run("fit d --family rayleigh --json", d="12, 17, 20, 24, 25, 30, 32, 50").out
    )
    assert (found["family"], found["n"], found["theta"]) == ("rayleigh", 8, pytest.approx(8 / 6458))
    assert found["se"]["scale"] == pytest.approx(found["params"]["scale"] / np.sqrt(32))
    assert "true" in run("fit d --family rayleigh --truth theta=0.001").out


def test_fit_takes_censoring_groups_priors_and_intervals(run):
    pumps = pl.read_csv(PUMPS).filter(site="inland")
    shape, _, scale = stats.weibull_min.fit(
        stats.CensoredData.right_censored(pumps["hours"], pumps["failed"] == 0), floc=0
    )
    lines = run(
        "fit",
        PUMPS,
        "--column Hours --event failed --by site --family weibull --quantile 0.1 --json",
    ).out
    inland = json.loads(lines.splitlines()[1])
    assert inland["params"] == pytest.approx({"shape": shape, "scale": scale}, rel=1e-4)
    assert inland["intervals"]["quantile 0.1"]["estimate"] == pytest.approx(
        stats.weibull_min.ppf(0.1, shape, 0, scale), rel=1e-3
    )
    found = json.loads(
        run(
            "fit d --family poisson --prior rate=gamma(3,rate=2) --weights w --json",
            d="k,w\n1.0,2\n4,1\n",
        ).out
    )
    assert found["params"]["rate"] == pytest.approx((2 + 6) / (2 + 3))


def test_laboratory_limits_are_censored(run):
    found = json.loads(run("fit d --family normal --json", d="x\n<0.5\n1.5\n2\n> 3\n0.7\n").out)
    expected = stats.norm.fit(stats.CensoredData([1.5, 2, 0.7], left=[0.5], right=[3]))
    assert list(found["params"].values()) == pytest.approx(expected, rel=1e-3)
    counts = json.loads(run("fit d --family poisson --json", d="x\n<5\n6\n>=8\n").out)
    twin = stats.poisson(counts["params"]["rate"])
    assert counts["loglik"] == pytest.approx(twin.logcdf(4) + twin.logpmf(6) + twin.logsf(7))


def test_fit_ranks_and_fits_mixtures(run):
    values = "\n".join(map(str, lk.Mixture([lk.Normal(0, 1), lk.Normal(8, 1)]).sample(200, seed=0)))
    ranked = json.loads(run("fit d --json", d=values).out)
    assert ranked["family"] == ranked["ranking"][0]["family"] == "uniform"
    mixed = json.loads(run("fit d --components 1-3 --json --output m").out)
    assert mixed["params"]["mean2"] == pytest.approx(8, abs=0.3)
    assert lk.load("m").params == mixed["params"]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_train_and_predict_match_scikit_learn(run, suffix):
    table = pl.read_csv(CANCER).with_row_index("patient_id", 1000)
    table.write_csv("in.csv")
    assert (
        "Left out column 'patient_id'"
        in run("train in.csv --target diagnosis --model gaussian --output m").err
    )
    run(f"predict m in.csv --keep patient_id --output out.{suffix} --loss", LOSSES)
    found = {"csv": pl.read_csv, "parquet": pl.read_parquet, "jsonl": pl.read_ndjson}[suffix](
        f"out.{suffix}"
    )
    x = table.drop("patient_id", "diagnosis").to_numpy()
    proba = GaussianNB(var_smoothing=0).fit(x, table["diagnosis"]).predict_proba(x)
    np.testing.assert_allclose(found["p_benign", "p_malignant"], proba, atol=1e-9)
    np.testing.assert_allclose(
        found["risk"], (proba @ [[0, 4, 0.5], [20, 0, 0.5]]).min(axis=1), atol=1e-8
    )
    assert found["patient_id"].cast(int).to_list() == list(range(1000, 1569))
    np.testing.assert_allclose(lk.load("m").predict_proba(table), proba, atol=1e-9)


def test_a_spooled_file_gives_what_memory_gives(run, monkeypatch):
    rng = np.random.default_rng(0)
    pl.DataFrame(
        {"x": rng.gamma(3, size=120_000), "y": rng.choice(["a", "b"], 120_000)}
    ).write_parquet("d")
    results = []
    for limit in (spool.MEMORY_BYTES, 1):
        monkeypatch.setattr(spool, "MEMORY_BYTES", limit)
        monkeypatch.setattr(spool, "_PIECE_BYTES", limit)
        run("train d --target y --output m")
        fit = json.loads(run("fit d --by y --family weibull --json").out.splitlines()[0])
        results.append([*lk.load("m").predict_proba([[2.0]])[0], *fit["params"].values()])
    np.testing.assert_allclose(*results, rtol=1e-9)


def test_evaluate_beats_the_best_constant_action_and_draws(run):
    found = json.loads(
        run(
            "evaluate",
            CANCER,
            "--target diagnosis --json --plot p.pdf --report r.html --loss",
            LOSSES,
        ).out
    )
    assert (found["best_constant_action"], found["best_constant_risk"]) == ("refer", 0.5)
    assert found["realised_risk"] < 0.2
    assert sum(each["malignant"] for each in found["actions"].values()) == 212
    assert Path("p.pdf").read_bytes().startswith(b"%PDF")
    assert "--target diagnosis" in Path("r.html").read_text(encoding="utf-8")


def test_a_column_of_free_text_is_classified(run):
    rows = [
        f"{'win a cash prize' if i % 2 else 'see you at lunch'} {i},{'spam' if i % 2 else 'ham'}"
        for i in range(40)
    ]
    run("train d --target label --output m", d="\n".join(["message,label", *rows]))
    assert pl.read_csv(
        io.StringIO(run("predict m e", e="message\nyour cash prize\nlate for lunch\n").out)
    )["prediction"].to_list() == ["spam", "ham"]
    assert json.loads(run("evaluate d --target label --text message --json").out)["error"] == 0


def test_users_text_stays_text(run):
    name = "<b>$x^{$\x1b[31m"
    rows = "".join(f"{i + 0.5 * (i % 3)},{'=1+1' if i % 2 else '@b'}\n" for i in range(1, 30))
    printed = run("fit d --family gamma --report r.html --plot p.svg", d=f"{name},y\n{rows}")
    assert "\x1b" not in printed.out + printed.err
    assert "<b>" not in Path("r.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;$x^{$" in Path("p.svg").read_text(encoding="utf-8")
    run("train d --target y --output m")
    out = pl.read_csv(io.StringIO(run("predict m d --keep y").out))
    assert {*out["y"], *out["prediction"]} == {"'=1+1", "'@b"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit absent.csv", "absent.csv: No such file"),
        ("fit d --column z", "Unknown column 'z'"),
        ("fit d --column x --family gama", "Did you mean 'gamma'"),
        ("fit d --column x --family beta --output old", "outside the support"),
        ("fit d --column x --prior rate=__import__('os')", "Cannot read the prior"),
        ("train d --target y --output d", "would replace the input"),
        ("train d --target x --output old --ignore y", "no columns to learn from"),
        ("predict old d", "damaged, or is not a likeliest model"),
        ("predict m d --loss short --output old", "no column for the class 'b'"),
        ("predict m d --loss turned", "needs a column called action"),
        ("predict m bad --output old", "Row 2 of column 'x' is inf"),
        ("predict m short", "Unknown column 'x'"),
    ],
)
def test_bad_input_gets_a_message_and_changes_no_file(run, arguments, cause):
    files = {
        "d": "x,y\n1,a\n2,a\n4,b\n6,b\n",
        "old": "old",
        "short": "action,a\ngo,1\n",
        "turned": "class,go\na,1\nb,2\n",
        "bad": "x\n1\ninf\n",
    }
    run("train d --target y --output m", **files)
    assert cause in run(arguments, status=1).err
    assert {path.name: path.read_text() for path in Path().iterdir() if path.name != "m"} == files


@pytest.mark.parametrize("command", ["", " fit", " train", " predict", " evaluate"])
def test_help_has_an_example(run, command):
    assert "Example: likeliest" in run(f"{command} --help".strip()).out


def test_interrupting_leaves_no_half_written_file(run, tmp_path):
    run("train d --target y --output m", d="x,y\n1,a\n2,a\n4,b\n6,b\n")
    command = [sys.executable, "-m", "likeliest", "predict", "m", "-", "--output", "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"x\n" + b"1.0000000000000000000000000000000000000001\n" * 500_000)
        process.stdin.flush()
        deadline = time.monotonic() + 60
        while not list(tmp_path.glob(".*.part")) and time.monotonic() < deadline:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert b"Traceback" not in process.stderr.read()
    assert {path.name for path in tmp_path.iterdir()} == {"d", "m"}


def test_evaluating_a_frequency_table_is_like_evaluating_its_rows(run):
    table = "sex,lived,count\nf,yes,750\nf,no,250\nm,yes,200\nm,no,800\n"
    assert json.loads(run("evaluate d --target lived --weights count --json", d=table).out)[
        "error"
    ] == pytest.approx(0.225)


def test_dates_are_numbers_and_codes_are_labels(run):
    rows = [
        f"2024-{1 + i // 28:02}-{1 + i % 28:02},0{i % 3},{i % 28 + 1}.02.2021,"
        + ("late" if i > 70 else "early")
        for i in range(140)
    ]
    run("train d --target y --output m", d="\n".join(["when,code,local,y", *rows]))
    new = "when,code,local\n2023-12-30 09:30,01,14.02.2021\n2024-06-20,07,15.02.2021\n"
    printed = run("predict m e", e=new)
    assert pl.read_csv(io.StringIO(printed.out))["prediction"].to_list() == ["early", "late"]
    assert "has not seen, such as '07'" in printed.err


def test_a_header_of_years(run):
    assert json.loads(
        run(
            "fit d --column 2024 --family poisson --json", d="site,2023,2024\na,1,2\nb,3,5\nc,4,8\n"
        ).out
    )["params"] == {"rate": 5}
    assert json.loads(
        run("fit d --column 2024 --header --family poisson --json", d="2023,2024\n1.5,2\n3,4\n").out
    )["params"] == {"rate": 3}


def test_no_option_of_fit_is_dropped_in_silence(run):
    hours = "--column hours --json"
    shared = json.loads(run("fit", PUMPS, hours, "--family normal+normal --covariance shared").out)
    assert set(shared["params"]) == {"weight1", "mean1", "sd", "weight2", "mean2"}
    assert "alone" in run("fit", PUMPS, hours, "--family counts --family gamma", status=1).err
    assert "--components" in run("fit", PUMPS, hours, "--covariance shared", status=1).err
    assert "no intervals" in run("fit", PUMPS, "--column hours --family kde --quantile 0.5").out
