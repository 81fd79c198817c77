"""The reader of users' table files."""
