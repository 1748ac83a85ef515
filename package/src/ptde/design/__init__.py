"""All that depends on the cells alone. It is worked out once, for all genes."""
