"""Our mistakes beside bogofilter's: `python benchmarks/accuracy_spam.py [TABLE]...`.

batches: both filters learn one random half of the SpamAssassin corpus and judge the other. The SMS
rows use the fixed split of the published baselines.
streams: from an empty store, both judge each of 2,000 messages and then learn it.
marks: our filter on mail that other filters marked or wrapped, and on spam with hidden padding.
"""

import argparse
import csv
import hashlib
import itertools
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
from likeliest.spam.evaluation import arrival_times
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


def batches(messages, labels, seeds):
    results = {}
    for seed in seeds:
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


def our_stream(messages, labels):
    with tempfile.TemporaryDirectory() as folder:
        spam_filter = lk.SpamFilter(Path(folder, "spam.db"))
        spam_filter.learn([], "ham")
        for message, label in zip(messages, labels, strict=True):
            yield spam_filter.classify(message).verdict
            spam_filter.learn(message, LABELS[label])


def bogofilter_stream(messages, labels):
    with tempfile.TemporaryDirectory() as folder:
        command = ["bogofilter", "-C", "-d", folder]
        for message, label in zip(messages, labels, strict=True):
            status = subprocess.run(command, input=message, capture_output=True).returncode
            yield {0: "spam", 1: "ham"}.get(status, "unsure")
            subprocess.run([*command, "-s" if label else "-n"], input=message, check=True)


def stream(labels, times, share, order, seed):
    """The rows of one stream. The corpus's spam is older than its ham, so by date it starts with
    spam alone. "Interleaved" keeps each class in order of date, and spreads both evenly."""
    chance = np.random.default_rng(seed)
    sizes = round(2000 * (1 - share)), round(2000 * share)
    drawn = [chance.choice(np.flatnonzero(labels == c), sizes[c], replace=False) for c in (0, 1)]
    rows = np.concatenate([each[np.argsort(times[each])] for each in drawn])
    spread = np.concatenate([np.sort(chance.random(size)) for size in sizes])
    keys = {"by date": times[rows], "interleaved": spread, "random": chance.random(len(rows))}
    return rows[np.argsort(keys[order], kind="stable")]


def cost(truth, verdicts):
    """Good mail lost, spam missed, mail unsure, and their cost under the default losses."""
    _, *counts = mistakes(truth, truth, verdicts)
    return *counts, spam_loss().incurred(verdicts, np.take(LABELS, truth)).sum()


def streams(messages, labels, seeds):
    print("| Stream | Spam | Lost, missed, unsure | bogofilter's | Cost | bogofilter's | Ratio |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    times = arrival_times(messages)
    orders = "by date", "interleaved", "random"
    for seed, order, share in itertools.product(seeds, orders, (0.2, 0.8)):
        rows = stream(labels, times, share, order, seed)
        mail, truth = [messages[row] for row in rows], labels[rows]
        us, peer = (cost(truth, list(run(mail, truth))) for run in (our_stream, bogofilter_stream))
        counts = " | ".join(", ".join(map(str, each[:3])) for each in (us, peer))
        costs = f"{us[3]:.1f} | {peer[3]:.1f} | {us[3] / peer[3]:.2f}"
        print(f"| {order} | {share:.0%} | {counts} | {costs} |", flush=True)


def marked(message, spam):
    envelope, _, rest = message.partition(b"\n")
    rest = re.sub(rb"(?im)^subject:", b"Subject: [SPAM]", rest, count=1) if spam else rest
    return b"%b\nX-Spam-Flag: %b\n%b" % (envelope, b"YES" if spam else b"NO", rest)


def multipart(head, kind, *parts):
    body = b"".join(b"--=_cut\n%b\n" % part for part in parts) + b"--=_cut--\n"
    return b'%bContent-Type: multipart/%b; boundary="=_cut"\n\n%b' % (head, kind, body)


def forwarded(message):
    attachment = b"Content-Type: message/rfc822\n\n" + message.partition(b"\n")[2]
    return multipart(b"From: me@example.org\nSubject: Fwd\n", b"mixed", b"\nMore junk", attachment)


def with_decoy(message, words):
    head, _, body = message.partition(b"\n\n")
    own = re.compile(rb"(?im)^content-[\w-]+:.*\n(?:[ \t].*\n)*")
    shown = b"".join(own.findall(head + b"\n")) + b"\n" + body
    return multipart(own.sub(b"", head + b"\n"), b"alternative", b"\n" + words, shown)


def marks(messages, labels, seed):
    _, train, known, test, truth = next(trials(messages, labels, seed))
    pairs = list(zip(train, known, strict=True))
    print("| Training mail | Lost | Missed | Unsure | Cost |\n| --- | ---: | ---: | ---: | ---: |")
    for name, mail in {
        "clean": train,
        "marked": [marked(message, spam) for message, spam in pairs],
        "forwarded": [forwarded(message) if spam else message for message, spam in pairs],
    }.items():
        print(
            f"| {name} | {' | '.join(f'{n:g}' for n in cost(truth, ours(mail, known, test)[1]))} |"
        )
    is_page = re.compile(rb"(?i)\ncontent-type: *text/html").search
    pages = [m for m in _of_class(test, truth, 1) if is_page(m.partition(b"\n\n")[0])]
    words = good_words(train, known)
    hidden = b'\n\n<div style="display:none">%b</div>' % words
    print(f"\n| {len(pages)} HTML spams | Called spam |\n| --- | ---: |")
    for name, mail in {
        "as they are": pages,
        "with 200 good words hidden": [page.replace(b"\n\n", hidden, 1) for page in pages],
        "with those as a plain alternative": [with_decoy(page, words) for page in pages],
    }.items():
        print(f"| {name} | {ours(train, known, mail)[1].count('spam')} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["batches", "streams", "marks"])
    parser.add_argument("--draws", type=int, default=1, help="streams of each kind")
    parser.add_argument("--splits", type=int, default=5, help="random half splits to average")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first split or stream")
    options = parser.parse_args()
    messages, labels = corpus()
    seed = options.seed
    tables = {
        "batches": lambda: batches(messages, labels, range(seed, seed + options.splits)),
        "streams": lambda: streams(messages, labels, range(seed, seed + options.draws)),
        "marks": lambda: marks(messages, labels, seed),
    }
    for name in options.tables:
        tables[name]()
        print()


def _of_class(messages, labels, code):
    return [message for message, label in zip(messages, labels, strict=True) if label == code]


if __name__ == "__main__":
    main()
