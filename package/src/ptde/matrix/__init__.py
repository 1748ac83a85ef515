"""A matrix in any storage: reading it, streaming it, and what kind of values it holds."""
