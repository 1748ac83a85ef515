"""From run records and the truth to tidy tables."""
