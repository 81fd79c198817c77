"""Defaults that the command's help shows, in a module that is quick to load."""

LOSSES = {"lost": 20.0, "missed": 1.0, "unsure": 0.2}
KEPT_TOKENS = 1_000_000
