# tradeSeq's fitGAM with a smoother for each condition, and conditionTest. Cells are its units.
#| task: conditions
#| requires: [tradeSeq]
#| install: https://github.com/statOmics/tradeSeq
#| params: {nknots: 6}
#| subset: exact
#| seconds_per_million: 100
#| bytes_per_value: 400

run <- function(counts, cells, job) {
  models <- tradeSeq::fitGAM(
    counts,
    pseudotime = cells$pseudotime, cellWeights = rep(1, nrow(cells)), conditions = cells$condition,
    U = if (length(job$covariates)) model.matrix(~., cells[job$covariates]),
    offset = log(job$size_factors), nknots = job$params$nknots, verbose = FALSE,
    parallel = job$threads > 1, BPPARAM = BiocParallel::MulticoreParam(job$threads)
  )
  setNames(tradeSeq::conditionTest(models)$pvalue, rownames(counts))
}
