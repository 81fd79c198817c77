import json
import sqlite3
import stat
from contextlib import closing

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import likeliest as lk
from likeliest.spam import learning, mailboxes, store
from likeliest.spam.evaluation import judge, replay
from likeliest.spam.filter import Changes, spam_loss


def test_new_mail_gets_its_verdict_alone_or_in_a_batch(taught, invented, monkeypatch):
    alone = [taught.classify(invented.new_ham), taught.classify(invented.new_spam)]
    assert [each.verdict for each in alone] == ["ham", "spam"]
    assert alone[1].probability == pytest.approx(1 / (1 + np.exp(-alone[1].log_odds)))
    monkeypatch.setattr(mailboxes, "BATCH_BYTES", 1000)
    assert list(taught.classify_all([invented.new_ham, invented.new_spam] * 9)) == alone * 9


def test_the_verdict_is_the_action_of_least_risk(taught, invented):
    ham = 1 - taught.classify(invented.new_spam).probability
    # Saying "spam" risks lost * P(ham), and saying "unsure" 0.2.
    for lost, verdict in ((0.19 / ham, "spam"), (0.21 / ham, "unsure")):
        wary = lk.SpamFilter(taught.path, spam_loss(lost=lost))
        assert wary.classify(invented.new_spam).verdict == verdict


def test_a_message_counts_once_also_after_filtering(trained, invented, contents):
    before = contents(trained)
    again = [invented.spam[0], trained.filter(invented.spam[0])]
    assert trained.learn(again, "spam") == Changes(unchanged=2)
    assert contents(trained) == before
    assert trained.learn([invented.new_ham] * 3, "ham") == Changes(added=1, unchanged=2)
    assert trained.forget([invented.new_ham] * 2) == Changes(forgotten=1, unchanged=1)
    assert contents(trained) == before


def test_the_other_label_moves_a_message(trained, invented, contents, tmp_path):
    direct = lk.SpamFilter(tmp_path / "direct.db")
    direct.learn(invented.spam[10:], "spam")
    direct.learn(invented.ham + invented.spam[:10], "ham")
    assert trained.learn(invented.spam[:10], "ham") == Changes(moved=10)
    assert contents(trained) == contents(direct)
    assert trained.classify(invented.new_spam) == direct.classify(invented.new_spam)


def test_forgetting_everything_leaves_nothing(trained, invented, contents):
    assert trained.forget(invented.ham + invented.spam) == Changes(forgotten=200)
    assert contents(trained) == (b"", b"", [0, 0])
    assert trained.classify(invented.new_spam).probability == 0.5


def test_pruning_bounds_the_store_and_forgetting_then_stops_at_zero(trained, invented):
    before = trained.stats()
    assert trained.prune(keep=100) == before.tokens - 100
    assert trained.stats().tokens == 100
    assert trained.stats().bytes < before.bytes
    assert trained.classify(invented.new_ham).verdict == "ham"
    trained.forget(invented.spam)
    assert {token.seen[1] for token in trained.explain(invented.new_spam, top=None)} <= {0}
    trained.forget(invented.ham)
    assert trained.stats().tokens == 0


@pytest.mark.parametrize(("ham", "spam"), [(1, 0), (0, 100), (1, 1), (2, 2), (100, 1)])
def test_a_few_messages_leave_it_unsure(ham, spam, invented, tmp_path):
    novice = lk.SpamFilter(tmp_path / "spam.db")
    novice.learn(invented.ham[:ham], "ham")
    novice.learn(invented.spam[:spam], "spam")
    assert novice.classify(invented.new_spam).verdict == "unsure"


def test_workers_and_small_commits_change_nothing(
    taught, invented, contents, tmp_path, monkeypatch
):
    monkeypatch.setattr(mailboxes, "BATCH_BYTES", 5000)
    monkeypatch.setattr(learning, "_COMMIT_BYTES", 12_000)
    forked = lk.SpamFilter(tmp_path / "spam.db", processes=2)
    forked.learn(invented.ham + invented.spam[:30], "ham")
    assert forked.learn(invented.spam * 2, "spam") == Changes(added=70, moved=30, unchanged=100)
    assert contents(forked) == contents(taught)
    assert list(forked.classify_all(invented.ham)) == list(taught.classify_all(invented.ham))


@pytest.mark.parametrize("commit_bytes", [12_000, 1 << 20])
def test_spam_that_is_also_among_the_ham_stays_ham(
    commit_bytes, taught, invented, contents, tmp_path, monkeypatch
):
    monkeypatch.setattr(mailboxes, "BATCH_BYTES", 5000)
    monkeypatch.setattr(learning, "_COMMIT_BYTES", commit_bytes)
    mixed = lk.SpamFilter(tmp_path / "spam.db", processes=2)
    mixed.learn(invented.ham[0], "spam")
    mixed.learn(invented.ham[1], "ham")
    ham, spam, conflicts = mixed.learn_both(invented.ham, invented.ham[:3] + invented.spam)
    assert (ham, spam) == (Changes(added=98, moved=1, unchanged=1), Changes(added=100))
    assert len(conflicts) == 3
    assert contents(mixed) == contents(taught)


def test_the_calibration_sample_is_bounded(invented, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SAMPLE_MESSAGES", 20)
    small = lk.SpamFilter(tmp_path / "spam.db")
    for part in (invented.ham[:50], invented.ham[50:]):
        small.learn(part, "ham")
    with store.opened(small.path) as held:
        assert len(held.sample(0)) == 20


def test_explanations_give_true_counts_and_add_up(taught, invented):
    tokens = taught.explain(b"Subject: x\n\nlottery agenda", top=None)
    seen = {token.token: token.seen for token in tokens if token.field == "body"}
    holding = sum(b"lottery" in each.partition(b"\n\n")[2] for each in invented.spam)
    assert seen["lottery"] == (0, holding)
    ham, spam = (
        taught.classify(each).log_odds - sum(token.weight for token in taught.explain(each, None))
        for each in (invented.new_ham, invented.new_spam)
    )
    assert ham == pytest.approx(spam)  # what is left is the intercept


def test_the_default_store_is_private(invented, tmp_path, monkeypatch):
    monkeypatch.delenv("LIKELIEST_SPAM_DB", raising=False)
    for name in ("HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    spam_filter = lk.SpamFilter()
    assert spam_filter.path.is_relative_to(tmp_path)
    spam_filter.learn(invented.new_ham, "ham")
    assert stat.S_IMODE(spam_filter.path.stat().st_mode) == 0o600
    assert stat.S_IMODE(spam_filter.path.parent.stat().st_mode) == 0o700


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        ("PRAGMA user_version = 3", "later release"),
        ("UPDATE state SET tokeniser = 2", "later release"),
        ("PRAGMA application_id = 0", "another program"),
        ("UPDATE counts SET records = x'00'", "damaged"),
        ("UPDATE counts SET records = 7", "damaged"),
        ("DELETE FROM state", "damaged"),
        ("BEGIN EXCLUSIVE", "locked"),
    ],
)
def test_mail_survives_an_unusable_store(harm, cause, trained, invented, caplog, monkeypatch):
    monkeypatch.setattr(store, "READ_TIMEOUT", 0.01)
    with closing(sqlite3.connect(trained.path, isolation_level=None)) as other:
        other.execute(harm)
        assert trained.filter(b"X-Likeliest: ham\n" + invented.new_spam) == invented.new_spam
    assert cause in caplog.text


def test_evaluation_tells_learnt_mail_from_new(taught, invented):
    flattered = judge(taught, [invented.new_ham, *invented.ham[:5]], invented.new_spam)
    assert (flattered.ham, flattered.spam, flattered.already_learnt) == (6, 1, 5)
    # Labels that mean nothing must score as chance does, however well they can be memorised.
    assert 0.25 < replay(invented.ham[:50], invented.ham[50:], folds=2).auc < 0.75


def test_real_mail_gets_half_of_bogofilters_mistakes(shared, tmp_path):
    mail = shared / "mail"
    peer = json.loads((mail / "baselines.json").read_text())["corpora"]["spamassassin"]
    spam_filter = lk.SpamFilter(tmp_path / "spam.db")
    for label in ("ham", "spam"):
        added = spam_filter.learn(mail / f"train-{label}.mbox.xz", label).added
        assert added == peer["counts"][f"train_{label}"]
    ham, spam = (
        list(spam_filter.classify_all(mail / f"test-{label}.mbox.xz")) for label in ("ham", "spam")
    )
    truth = [0] * len(ham) + [1] * len(spam)
    bogofilter = peer["results"]["bogofilter_default"]
    area = roc_auc_score(truth, [each.log_odds for each in ham + spam])
    assert 100 * (1 - area) <= bogofilter["one_minus_auc_pct"] / 2
    assert sum(each.verdict == "spam" for each in ham) <= bogofilter["false_positives"]
    unsure = sum(each.verdict == "unsure" for each in ham + spam)
    assert unsure <= (bogofilter["unsure_ham"] + bogofilter["unsure_spam"]) * 2 / 3
