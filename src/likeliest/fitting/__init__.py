"""`fit`, `compare` and `maximize`, and what they return."""
