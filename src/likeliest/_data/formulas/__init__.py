"""Covariates: reading their columns, and the formulas that make a design of them."""
