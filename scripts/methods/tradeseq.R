# tradeSeq's fitGAM and associationTest, with the covariates as fixed effects.
#| requires: [tradeSeq]
#| install: https://github.com/statOmics/tradeSeq
#| params: {nknots: 6}
#| subset: exact
#| seconds_per_million: 80
#| bytes_per_value: 400

# The offset that fitGAM itself would take from all genes.
prepare <- function(counts, cells, job) {
  tradeSeq:::.get_offset(NULL, as.matrix(counts))
}

run <- function(counts, cells, job) {
  models <- tradeSeq::fitGAM(
    counts,
    pseudotime = cells$pseudotime, cellWeights = rep(1, nrow(cells)),
    U = if (length(job$covariates)) model.matrix(~., cells[job$covariates]),
    offset = job$shared, nknots = job$params$nknots, verbose = FALSE,
    parallel = job$threads > 1, BPPARAM = BiocParallel::MulticoreParam(job$threads)
  )
  # The default of twice as many points as knots can make the contrasts singular, and p then NA.
  result <- tradeSeq::associationTest(models, nPoints = job$params$nknots)
  setNames(result$pvalue, rownames(counts))
}
