# PseudotimeDE-fast, the paper's method, with its own defaults. It adjusts for nothing, and the paper
# says to correct for confounders first: `thin_to` thins all cells to this quantile of their depths.
#| requires: [PseudotimeDE]
#| install: https://github.com/dsong-lab/PseudotimeDE
#| params: {mode: auto, thin_to: null}
#| subset: exact
#| seconds_per_million: 3
#| bytes_per_value: 30

run <- function(counts, cells, job) {
  if (!is.null(job$params$thin_to)) {
    chance <- pmin(1, quantile(job$size_factors, job$params$thin_to) / job$size_factors)
    counts[] <- rbinom(length(counts), counts, rep(chance, each = nrow(counts)))
  }
  result <- PseudotimeDE::runTauStarDE(
    gene.vec = rownames(counts),
    ori.tbl = data.frame(cell = rownames(cells), pseudotime = cells$pseudotime),
    mat = counts, mode = job$params$mode, mc.cores = job$threads
  )
  setNames(result$taustar.pv, result$gene)
}
