"""Tokens, and the evidence that they give."""
