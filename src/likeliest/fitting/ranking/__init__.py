"""`compare`: several families fitted to the same data, and ranked."""
