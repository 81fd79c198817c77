"""Mailboxes, message fields, the store and the spam filter."""
