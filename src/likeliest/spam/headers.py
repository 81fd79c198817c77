"""The message as its sender and the relays wrote it.

Filters and mail programs add headers under any name, and tag the subject. Learnt as evidence,
their verdicts would crowd out the real signs of spam, and a message would be a new one in every
folder. So only headers that are known to come from the sender, a list or a relay are kept.
"""

import re

from likeliest.spam.decoding import decode_words
from likeliest.spam.envelope import canonical_form, skipped

# Fingerprints in stores depend on these names, and on the tags below.
SENDERS_HEADERS = frozenset(
    b"""
    return-path received date from sender reply-to to cc message-id in-reply-to references subject
    resent-date resent-from resent-sender resent-to resent-cc resent-message-id comments
    mime-version content-type content-transfer-encoding content-disposition content-description
    content-id content-language content-class accept-language x-accept-language
    list-id list-help list-subscribe list-unsubscribe list-unsubscribe-post list-post list-owner
    list-archive mailing-list x-mailing-list x-mailman-version x-beenthere x-loop precedence
    errors-to mail-followup-to auto-submitted feedback-id dkim-signature
    user-agent x-mailer x-mimeole organization thread-index thread-topic x-sender x-originating-ip
    importance priority x-priority x-msmail-priority disposition-notification-to return-receipt-to
    """.split()
)

_KEPT = {name.title() for name in SENDERS_HEADERS - {b"subject"}}  # as mostly spelled
_FOLD = re.compile(b"\n ")  # twice as fast as `replace`
_NAME = re.compile(rb"[!-9;-~]+")
# Such as [SPAM], {Bulk?} or ***UCE*** anywhere, and (Junk) or "Spam:" at the start.
_TAG = re.compile(rb"\[[^]]{1,40}]|\{[^}]{1,40}}|([*+#])\1{1,9}+[^*+#]{1,40}+\1{2,10}")
_PREFIX = re.compile(rb"(?:\s*+(?:[(<*][^)>*]{1,40}+[)>*]|[\w ]{0,12}(?:spam|junk)\??:))*", re.I)


def canonicalize(message: bytes) -> bytes:
    r"""The one form that a message has, whichever mailbox, filter or program it came through.

    >>> canonicalize(b"X-Score: 9\r\nSubject: [SPAM] Hello\r\n\r\nText\r\n")
    b'\nSubject: Hello\n\nText'
    """
    return canonical_form(message, _cleaned)


def _cleaned(head: bytes) -> bytes:
    kept = []
    head = head and b"\n" + head[1:].lstrip(b" \t")
    for line in _FOLD.sub(b" ", head.replace(b"\t", b" ")).split(b"\n"):
        name, colon, value = line.partition(b":")
        if name in _KEPT:
            kept.append(line)
        elif (known := name.lower().rstrip()) == b"subject":
            subject = _TAG.sub(b" ", decode_words(value))
            kept.append(b" ".join([name + colon, *subject[skipped(_PREFIX, subject) :].split()]))
        elif known in SENDERS_HEADERS or not (colon and _NAME.fullmatch(known)):
            kept.append(line)
    return b"\n".join(kept)
