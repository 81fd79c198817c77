"""Class-conditional likelihoods, one kind to a file."""
