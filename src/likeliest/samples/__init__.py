"""Observations, checked and packed for passes over them."""
