"""The spam filter: mailboxes, messages, the store and the verdict."""
