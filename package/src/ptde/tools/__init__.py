"""The public functions: each checks its arguments, picks statistics and builds a table."""
