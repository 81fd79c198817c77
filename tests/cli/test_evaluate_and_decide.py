import json

import numpy as np
import polars as pl
import pytest
from scipy import stats


def csv(**columns):
    return pl.DataFrame(columns).write_csv()


def figures(printed):
    return json.loads(printed.out)


@pytest.mark.parametrize("form", ["P{}", "{}"])
def test_patients_codes_stop_it_until_they_are_called_groups(run, form):
    random = np.random.default_rng(0)
    patient = np.arange(150).repeat(4)
    y = random.choice(["a", "b"], 150)[patient]
    table = csv(code=[*map(form.format, patient)], x=random.normal(size=600), y=y)
    for command in ("evaluate", "train --output m"):
        assert "--group 'code'" in run(command, "d --target y", d=table, status=1).err
    found = figures(run("evaluate d --target y --group code --model naive --json"))
    assert found["error"] == pytest.approx(0.5, abs=0.13)
    assert figures(run("train d --target y --group code --output m --json"))["features"] == ["x"]
    run("train d --target y --output m", "--numeric" if form == "{}" else "--categorical", "code")


def test_a_measurement_that_settles_the_class_is_no_code(run):
    age = np.arange(600) % 60
    table = csv(age=age, y=np.where(age > 30, "old", "young"))
    assert figures(run("evaluate d --target y --model lda --json", d=table))["error"] < 0.03


@pytest.mark.parametrize("command", ["evaluate", "train --output m"])
def test_a_mistyped_class_is_named(run, command):
    y = ["repaid", "default"] * 20
    y[6] = "repaid."
    printed = run(command, "d --target y", d=csv(x=np.sin(range(40)), y=y), status=1)
    assert "line 8 of column 'y', the class 'repaid.'" in printed.err
    assert "Did you mean 'repaid'?" in printed.err
    run(command, "d --target y --keep-rare-classes")


def test_a_balanced_sample_is_scored_at_the_stated_priors(run):
    x = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
    table = csv(x=np.append(x, x + 2), y=["a"] * 1000 + ["b"] * 1000)
    threshold = 1 + np.log(0.95 / 0.05) / 2
    bayes_error = 0.95 * stats.norm.sf(threshold) + 0.05 * stats.norm.cdf(threshold - 2)
    run("train d --target y --model lda --output m", d=table)
    for how in ("--model lda", "--using m"):
        found = figures(run("evaluate d --target y --prior a=0.95 --prior b=0.05 --json", how))
        assert found["realised_risk"] == pytest.approx(bayes_error, abs=0.002)


def test_in_order_of_time_a_rule_that_keeps_flipping_is_not_learned(run):
    month, x = np.arange(240) // 40, np.sin(np.arange(240.0))
    dates = [f"{25 - each}/{each + 1:02}/2024" for each in month]
    table = csv(day=dates, x=x, y=np.where((x > 0) ^ (month > 0), "a", "b"))
    found = figures(
        run("evaluate d --target y --time day --ignore day --model lda --json", d=table)
    )
    assert found["n"] == 200
    assert found["error"] >= 0.2  # all of the second month, at least


LOANS = csv(x=[0, 1, 2, 4, 5, 6] * 2, y=["good"] * 3 + ["bad"] * 3 + ["good"] * 3 + ["bad"] * 3)
NEW = "x;Loan size;y\n3;100;good\n3;9000;bad\n3;500;bad\n3;20;good\n"
LOSSES = "action;good;bad\napprove;0;0,5\xa0* loan size\nrefer;10,5;10,5\ndecline;300;300\n"


def test_a_loss_file_names_a_column_and_an_action_is_capped(run):
    run("train d --target y --model lda --output m", d=LOANS)
    for cap in ("refer=2", "refer=50%"):
        out = run("predict m e --loss l --capacity", cap, e=NEW, l=LOSSES).out
        decided = pl.read_csv(out.encode())
        assert decided["action"].to_list() == ["approve", "refer", "refer", "approve"]
        assert decided["risk"].to_list() == pytest.approx([25, 10.5, 10.5, 5])
    found = figures(run("evaluate e --target y --using m --loss l --capacity refer=1 --json"))
    assert found["realised_risk"] == pytest.approx((10.5 + 250) / 4)
    blank = run("predict m e --loss l", e=NEW.replace("500", ""), status=1)
    assert "line 4, column 'loan size'" in blank.err
    assert "neither a number nor a column" in run("predict m d --loss l", status=1).err


def test_cross_validation_reads_the_amounts_of_an_ignored_column(run):
    table = csv(x=np.sin(range(20)), amount=np.arange(20) / 2, y=["good", "bad"] * 10)
    losses = "action,good,bad\napprove,-1,amount\n"
    printed = run("evaluate d --target y --ignore amount --loss l --json", d=table, l=losses)
    assert figures(printed)["realised_risk"] == pytest.approx((50 - 10) / 20)


def test_a_class_that_the_saved_model_lacks_is_named(run):
    run("train d --target y --model lda --output m", d=LOANS)
    printed = run("evaluate e --target y --using m", e="x,y\n1,GOOD\n2,fraud\n", status=1)
    assert "line 3 of column 'y', 'fraud'" in printed.err


@pytest.mark.parametrize(
    ("day", "size", "one", "plain"),
    [
        ("{d}/{m}/2024", "{},25", "01/09/2024;2,125", "2024-09-01;2.1250"),
        ("{m}/{d}/2024", "{}.25", "01/09/2024;2,125", "2024-01-09;2125"),
        ("{d}/{m}/2024", "{},25", "01/09/2024;2.125", "2024-09-01;2125"),
    ],
)
def test_one_row_is_read_as_the_training_file_was(run, day, size, one, plain):
    rows = [
        f"{day.format(d=10 + n, m=1 + n % 12)};{size.format(n * n % 7 * 900)};{'ab'[n % 12 > 4]}"
        for n in range(18)
    ]
    run("train d --target y --model lda --output m", d="\n".join(["day;size;y", *rows]))
    found, expected = (run("predict m e", e=f"day;size\n{it}\n").out for it in (one, plain))
    assert found == expected


def test_text_takes_weights_and_priors(run):
    table = "t,n,y\nwin cash,3,spam\nat lunch,1,ham\n"
    run("train d --target y --text t --weights n --model multinomial --output m", d=table)
    for prior, expected in (([], 0.75), (["--prior ham=0.9 --prior spam=0.1"], 0.1)):
        found = figures(run("predict m e --json", *prior, e="t\nunheard\n"))
        assert found["p_spam"] == pytest.approx(expected)


@pytest.mark.parametrize("options", [[], ["--text note --numeric x"]])
def test_free_text_is_evidence_beside_numbers(run, options):
    random = np.random.default_rng(0)
    bad, x = random.random((2, 300)) < 0.3
    notes = [
        f"call {n} was about a {'missed' if it else 'timely'} payment" for n, it in enumerate(bad)
    ]
    table = csv(note=notes, x=x + random.normal(0, 0.1, 300), y=np.where(bad | x, "bad", "good"))
    run("train d --target y --output m", *options, d=table)
    new = "note,x\nmissed payment,0\ntimely payment,0\ntimely payment,1\n"
    found = pl.read_csv(run("predict m e", e=new).out.encode())
    assert found["prediction"].to_list() == ["bad", "good", "bad"]


def test_texts_of_one_author_do_not_vouch_for_each_other(run):
    random = np.random.default_rng(0)
    habits = [" ".join(f"w{it}" for it in random.integers(300, size=8)) for _ in range(200)]
    author = np.arange(100).repeat(4)
    texts = [f"{habits[it]} {n}" for n, it in enumerate(author)]
    table = csv(t=texts, author=author, y=random.choice(["a", "b"], 100)[author])
    run("train d --target y --group author --output m", d=table)
    found = pl.read_csv(run("predict m e", e=csv(t=habits[100:])).out.encode())
    assert (found["p_a"] - 0.5).abs().mean() < 0.12


def test_a_table_of_counts_is_validated_as_its_cases_are(run):
    cells = pl.DataFrame(
        [(a, b, y) for a in "pqrs" for b in "uvw" for y in ("no", "yes")],
        ["a", "b", "y"],
        orient="row",
    )
    counts = np.random.default_rng(0).lognormal(3, 1.5, len(cells)).astype(int) + 1
    cases = cells[np.arange(len(cells)).repeat(counts)].write_csv()
    table = cells.with_columns(n=counts).write_csv()
    by_case = figures(run("evaluate d --target y --json", d=cases))
    by_count = figures(run("evaluate d --target y --weights n --json", d=table))
    assert by_count["log_loss"] == pytest.approx(by_case["log_loss"], abs=0.015)


def test_subjects_that_are_numbered_class_by_class_are_groups_too(run):
    chick = np.arange(1, 51).repeat(6)
    table = csv(chick=chick, weight=np.random.default_rng(0).normal(size=300), diet=chick // 20)
    assert "--group 'chick'" in run("evaluate d --target diet", d=table, status=1).err
