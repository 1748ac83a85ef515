# tradeSeq's fitGAM and associationTest, with the covariates as fixed effects.
#| requires: [tradeSeq]
#| install: https://github.com/statOmics/tradeSeq
#| params: {nknots: 6, own_offset: true}
#| subset: exact
#| seconds_per_million: 80
#| bytes_per_value: 400

# The offset that fitGAM itself would take from all genes, or else the workflow's.
prepare <- function(counts, cells, job) {
  if (job$params$own_offset) tradeSeq:::.get_offset(NULL, as.matrix(counts)) else log(job$size_factors)
}

run <- function(counts, cells, job) {
  nknots <- min(job$params$nknots, length(unique(cells$pseudotime)))
  models <- tradeSeq::fitGAM(
    counts,
    pseudotime = cells$pseudotime, cellWeights = rep(1, nrow(cells)),
    U = if (length(job$covariates)) model.matrix(~., cells[job$covariates]),
    offset = job$shared, nknots = nknots, verbose = FALSE,
    parallel = job$threads > 1, BPPARAM = BiocParallel::MulticoreParam(job$threads)
  )
  # The default of twice as many points as knots can make the contrasts singular, and p then NA.
  result <- tradeSeq::associationTest(models, nPoints = nknots)
  setNames(result$pvalue, rownames(counts))
}
