"""Families of several variables and their mixtures, fitted by EM."""
