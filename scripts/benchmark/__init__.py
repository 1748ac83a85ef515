"""The benchmark's logic. Data flows one way: data set, pseudotime, p-values, tables, figures."""
