"""Observations of one variable, validated and packed into blocks."""
