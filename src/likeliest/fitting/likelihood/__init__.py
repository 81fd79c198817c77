"""The function that a fit maximizes: likelihood, priors and parameter transforms."""
