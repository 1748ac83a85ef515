"""Counts with their truth, then pseudotime."""
