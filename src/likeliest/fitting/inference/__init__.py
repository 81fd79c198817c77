"""Intervals, posteriors and tests of fit."""
