"""Maximisers of a batch of functions. They know no statistics."""
