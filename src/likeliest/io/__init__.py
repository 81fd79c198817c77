"""Model files, loss files and result files."""
