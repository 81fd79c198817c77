"""Our mistakes beside bogofilter's: `python benchmarks/accuracy_spam.py [--splits 5]`.

Both filters learn one random half of the SpamAssassin corpus and judge the other. The SMS rows
use the fixed split of the published baselines.
"""

import argparse
import csv
import hashlib
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import BernoulliNB

import likeliest as lk
from likeliest.spam.filter import LABELS, spam_loss
from likeliest.spam.mailboxes import read_mail

MAIL = Path(__file__).resolve().parents[2] / "shared" / "data" / "mail"
ENVELOPE = b"From MAILER-DAEMON Thu Jan  1 00:00:00 1970\n"
KEPT_HEADERS = re.compile(rb"(?im)^(?:subject|from|mime-version|content-[\w-]+):.*\n(?:[ \t].*\n)*")
COLUMNS = "1 - AUC, %", "False positives", "False negatives", "Unsure"


def corpus():
    """Every message of the SpamAssassin corpus as it stands in an mbox, and whether it is spam."""
    ham, spam = (
        [message.raw for message in read_mail(sorted(MAIL.glob(f"*-{label}.mbox.xz")))]
        for label in LABELS
    )
    return ham + spam, np.repeat([0, 1], [len(ham), len(spam)])


def sms():
    """The distinct texts, whether each is spam, and whether each is for training."""
    with (MAIL / "sms.csv").open(encoding="utf-8", newline="") as file:
        labels = {}
        for row in csv.DictReader(file):
            labels.setdefault(row["text"], LABELS.index(row["label"]))
    training = [hashlib.sha256(text.encode()).digest()[0] % 2 == 0 for text in labels]
    return np.array(list(labels), object), np.array(list(labels.values())), np.array(training)


def ours(train, labels, test):
    with tempfile.TemporaryDirectory() as folder:
        spam_filter = lk.SpamFilter(Path(folder, "spam.db"))
        for code, label in enumerate(LABELS):
            spam_filter.learn(_of_class(train, labels, code), label)
        verdicts = list(spam_filter.classify_all(test))
    return [each.log_odds for each in verdicts], [each.verdict for each in verdicts]


def bogofilter(train, labels, test):
    with tempfile.TemporaryDirectory() as folder:

        def run(option, messages):
            command = ["bogofilter", "-C", "-d", folder, "-M", option]
            return subprocess.run(command, input=b"".join(messages), stdout=subprocess.PIPE).stdout

        run("-n", _of_class(train, labels, 0))
        run("-s", _of_class(train, labels, 1))
        scores = np.array(run("-TT", test).split(), float)
    return scores, np.select([scores < 0.45, scores < 0.99], ["ham", "unsure"], "spam")


def mistakes(truth, scores, verdicts):
    verdicts = np.asarray(verdicts)
    return (
        100 * (1 - roc_auc_score(truth, scores)),
        np.sum((verdicts == "spam") & (truth == 0)),
        np.sum((verdicts == "ham") & (truth == 1)),
        np.sum(verdicts == "unsure"),
    )


def without_delivery_headers(message):
    head, _, body = message.partition(b"\n\n")
    return ENVELOPE + b"".join(KEPT_HEADERS.findall(head + b"\n")) + b"\n" + body


def good_words(train, labels):
    """The words in most good messages, of those at least twice as common there as in spam."""
    shares = []
    for code in (0, 1):
        bodies = [each.partition(b"\n\n")[2].lower() for each in _of_class(train, labels, code)]
        words = Counter(
            w for body in bodies for w in sorted({*re.findall(rb"\b[a-z]{3,}\b", body)})
        )
        shares.append({word: count / len(bodies) for word, count in words.most_common()})
    good = [word for word, share in shares[0].items() if share > 2 * shares[1].get(word, 0)]
    return b" ".join(good[:200])


def trials(messages, labels, seed):
    """The name, training messages, their labels, test messages and theirs, of each trial."""
    first, second = np.array_split(np.random.default_rng(seed).permutation(len(labels)), 2)
    train, test = [messages[i] for i in first], [messages[i] for i in second]
    known, truth = labels[first], labels[second]
    yield "Whole messages", train, known, test, truth
    bare_train, bare_test = ([*map(without_delivery_headers, each)] for each in (train, test))
    yield "Subject, sender and body", bare_train, known, bare_test, truth
    yield "300 training messages", train[:300], known[:300], test, truth
    padding = good_words(train, known) + b"\n\n"
    padded = [each + padding * spam for each, spam in zip(test, truth, strict=True)]
    yield "200 good words added to spam", train, known, padded, truth


def sms_rows():
    texts, labels, training = sms()
    known, truth = labels[training], labels[~training]
    head = ENVELOPE + b"Content-Type: text/plain; charset=utf-8\n\n"
    wrapped = [
        [head + text.encode().replace(b"From ", b" From ") + b"\n\n" for text in texts[part]]
        for part in (training, ~training)
    ]
    yield "SpamFilter", mistakes(truth, *ours(wrapped[0], known, wrapped[1]))
    yield "bogofilter", mistakes(truth, *bogofilter(wrapped[0], known, wrapped[1]))
    words = CountVectorizer().fit(texts[training]).transform(texts)
    for model, data in ((lk.TextClassifier(), texts), (BernoulliNB(), words)):
        logs = model.fit(data[training], known).predict_log_proba(data[~training])
        verdicts = spam_loss().decide(np.exp(logs), LABELS).actions
        yield type(model).__name__, mistakes(truth, logs[:, 1] - logs[:, 0], verdicts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=5, help="random half splits to average")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first split")
    options = parser.parse_args()
    messages, labels = corpus()
    results = {}
    for seed in range(options.seed, options.seed + options.splits):
        for trial, train, known, test, truth in trials(messages, labels, seed):
            for name, judge in (("SpamFilter", ours), ("bogofilter", bogofilter)):
                row = mistakes(truth, *judge(train, known, test))
                results.setdefault((trial, name), []).append(row)
    results |= {("SMS", name): [row] for name, row in sms_rows()}
    print(f"| Trial | Filter | {' | '.join(COLUMNS)} |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for (trial, name), rows in results.items():
        area, *counts = np.mean(rows, axis=0)
        print(f"| {trial} | {name} | {area:.4f} | {' | '.join(f'{c:.1f}' for c in counts)} |")


def _of_class(messages, labels, code):
    return [message for message, label in zip(messages, labels, strict=True) if label == code]


if __name__ == "__main__":
    main()
