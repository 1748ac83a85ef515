"""From a config to the matrices and runs that it asks for. Quick to import."""
