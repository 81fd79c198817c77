"""Objectives and priors, and the searches for their maxima."""
