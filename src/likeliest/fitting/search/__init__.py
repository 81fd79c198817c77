"""The search for a maximum, and the reason where there is none."""
