"""The numerical work. Data flows one way:

matrix -> slabs -> blocks of genes in pseudotime order -> levels -> statistic, null law, trend

Pseudotime, depth and covariates enter once, as a `Design` that every gene shares.
"""
