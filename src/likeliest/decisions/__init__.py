"""Losses, risks and thresholds. They need only probabilities."""
