# tradeSeq's fitGAM with a smoother for each lineage, and patternTest.
#| task: lineages
#| requires: [tradeSeq]
#| install: https://github.com/statOmics/tradeSeq
#| params: {nknots: 6}
#| subset: exact
#| seconds_per_million: 100
#| bytes_per_value: 400

run <- function(counts, cells, job) {
  models <- tradeSeq::fitGAM(
    counts,
    pseudotime = cbind(cells$pseudotime, cells$pseudotime),
    cellWeights = cbind(cells$weight1, cells$weight2),
    U = if (length(job$covariates)) model.matrix(~., cells[job$covariates]),
    offset = log(job$size_factors), nknots = job$params$nknots, verbose = FALSE,
    parallel = job$threads > 1, BPPARAM = BiocParallel::MulticoreParam(job$threads)
  )
  setNames(tradeSeq::patternTest(models)$pvalue, rownames(counts))
}
