"""Stable special functions, exact derivatives, and the block-and-thread runner."""
