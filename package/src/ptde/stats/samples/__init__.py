"""Compare curves between conditions or lineages, with samples or cells as the replicates."""
