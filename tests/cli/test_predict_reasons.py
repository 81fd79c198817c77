"""`predict`: typicality, the warning about strange batches, and --reasons."""

import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import likeliest as lk


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    debt, age = rng.gamma(4, 250, rows), rng.normal(45, 10, rows)
    job = rng.choice(["clerk", "pilot", "cook"], rows)
    is_bad = (debt - 1500) / 300 + (job == "cook") + rng.logistic(size=rows) > 0
    return pl.DataFrame(
        {"debt": debt, "age": age, "job": job, "y": np.where(is_bad, "bad", "good")}
    )


@pytest.fixture(scope="module")
def model():
    return lk.NaiveBayes().fit(loans(1500, 0), "y")


@pytest.fixture
def predict(run, model):
    def predict(table, options="", **more):
        lk.save(model, "m")
        table.write_csv("new.csv")
        printed = run(f"predict m new.csv {options}".strip(), **more)
        return printed.out and pl.read_csv(io.StringIO(printed.out)), printed.err

    return predict


def test_rows_like_the_training_rows_get_a_typicality_and_no_warning(predict, model):
    found, said = predict(new := loans(500, 1))
    np.testing.assert_allclose(found["typicality"], model.typicality(new), atol=1e-5)
    assert not said


@pytest.mark.parametrize(
    ("change", "name"),
    [(pl.col("debt") * 100, "debt"), (pl.lit("diver").alias("job"), "job")],
    ids=["units", "label"],
)
def test_a_strange_batch_is_named_with_its_column(predict, change, name):
    said = predict(loans(200, 1).with_columns(change))[1].splitlines()[-1]
    assert "of 200 rows are unlike the training rows" in said
    assert [each for each in ("debt", "age", "job") if repr(each) in said] == [name]


def test_an_evaluation_of_a_saved_model_names_strange_rows_too(run, model):
    lk.save(model, "m")
    new = loans(200, 1).with_columns(pl.col("debt") * 100).write_csv()
    assert "strange: 'debt'" in run("evaluate new --target y --using m", new=new).err


def test_reasons_are_the_largest_shares_for_the_prediction(predict, model):
    found = predict(new := loans(50, 1), "--reasons 2")[0]
    assert found.columns[-3:] == ["reasons_for", "reason_1", "reason_2"]
    assert found["reasons_for"].to_list() == found["prediction"].to_list()
    shares = model.explain(new).table()["debt", "age", "job"].rows(named=True)
    for own, given in zip(shares, found["reason_1", "reason_2"].rows(), strict=True):
        speaking = [name for name in sorted(own, key=own.get, reverse=True) if own[name] > 0]
        assert list(given) == [*speaking, None, None][:2]


def test_a_refusal_has_reasons_for_the_class_that_it_guards_against(predict):
    row = pl.DataFrame({"debt": [1250.0], "age": [45.0], "job": ["pilot"]})
    losses = {"l.csv": "action,good,bad\napprove,0,10\ndecline,1,0\n"}
    found = predict(row, "--reasons 1 --loss l.csv", **losses)[0]
    chosen = found["prediction", "action", "reasons_for", "reason_1"]
    assert chosen.row(0) == ("good", "decline", "bad", "debt")


def test_a_lacking_column_is_not_taken_for_another_of_the_models(predict):
    assert "'age' is needed" in predict(loans(5, 1).drop("age", "y"), status=1)[1]
    said = predict(loans(5, 1).rename({"age": "ages"}), status=1)[1]
    assert "Did you mean 'ages'? Choose from: ages, y." in said


def test_no_reasons_is_refused(predict):
    assert "1 or more" in predict(loans(5, 1), "--reasons 0", status=1)[1]


def test_an_old_model_predicts_and_says_why_it_has_no_typicality(run):
    old = Path(__file__).parents[1] / "io/format_1"
    printed = run("predict", old / "table.model", old / "rows.csv", "--reasons 1")
    assert "typicality" not in printed.out
    assert "reason_1" in printed.out
    assert "0.1.0" in printed.err


def test_the_reasons_for_a_text_are_its_words_for_the_prediction(run):
    texts, topics = (
        ["red apple", "red cherry", "fast car", "fast train"],
        ["fruit"] * 2 + ["go"] * 2,
    )
    lk.save(lk.TextClassifier("multinomial").fit(texts, topics), "m")
    new = "note\nred apple car\ntrain\nzebra\n"
    found = pl.read_csv(io.StringIO(run("predict m new --text note --reasons 3", new=new).out))
    # With one added to each count, "red" has odds of 3 for fruit, and "apple" of 2.
    assert found["reasons_for", "reason_1", "reason_2"].rows()[:2] == [
        ("fruit", "red", "apple"),
        ("go", "train", None),
    ]
    assert found["reason_1"][2] is None
