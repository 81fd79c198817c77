"""Fits in which parameters depend on covariates."""
