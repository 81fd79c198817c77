"""Observations, priors, fits, intervals, goodness of fit and comparison."""
