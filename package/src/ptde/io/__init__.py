"""The files that the `ptde` command reads and writes."""
