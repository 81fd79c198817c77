"""Intervals and tests of fit."""
