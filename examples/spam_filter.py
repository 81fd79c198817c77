"""Teach a spam filter some made-up mail, then judge and explain new messages.

Run it as `python examples/spam_filter.py [FOLDER]`. With a folder, it leaves ham.mbox, spam.mbox
and new.eml there, for trying the `likeliest spam` commands.
"""

import mailbox
import random
import sys
import tempfile
from pathlib import Path

import likeliest as lk

PHRASES = {
    "ham": "the agenda for Monday/thanks for the review/lunch at noon/the draft is attached/"
    "can we move the meeting/see you tomorrow/the invoice is paid/please reply today",
    "spam": "you are a WINNER/claim your prize/cheap pills/click here now/earn $5000 a week/"
    "this offer ends soon/the invoice is attached/please reply today",
}


def message(subject, body):
    return f"To: you@example.org\nSubject: {subject}\n\n{body}\n".encode()


def invent(label, count=200):
    chance, phrases = random.Random(label), PHRASES[label].split("/")
    return [
        message(chance.choice(phrases), ", ".join(chance.choices(phrases, k=4)))
        for _ in range(count)
    ]


def main():
    offer = message("claim your prize", "you are a WINNER, click here now, this offer ends soon")
    note = message("lunch at noon", "thanks for the review, see you tomorrow")
    vague = message("please reply today", "the invoice is attached, see this offer")

    with tempfile.TemporaryDirectory() as folder:
        spam_filter = lk.SpamFilter(Path(folder, "spam.db"))
        for label in PHRASES:
            spam_filter.learn(invent(label), label)
        for verdict in spam_filter.classify_all([offer, note, vague]):
            print(verdict)
        print("\nWhat gave the offer away:")
        for token in spam_filter.explain(offer, top=5):
            print(f"{token.weight:+.2f}  {token.field}: {token.token}")
        print("\n" + spam_filter.filter(offer).decode())

    for folder in map(Path, sys.argv[1:]):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "new.eml").write_bytes(offer)
        for label in PHRASES:
            box = mailbox.mbox(folder / f"{label}.mbox")
            for each in invent(label):
                box.add(each)
            box.close()


if __name__ == "__main__":
    main()
