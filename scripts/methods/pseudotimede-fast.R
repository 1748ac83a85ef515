# PseudotimeDE-fast, the paper's method, with its own defaults.
#| requires: [PseudotimeDE]
#| install: https://github.com/dsong-lab/PseudotimeDE
#| params: {mode: auto}
#| subset: exact
#| seconds_per_million: 3
#| bytes_per_value: 30

run <- function(counts, cells, job) {
  result <- PseudotimeDE::runTauStarDE(
    gene.vec = rownames(counts),
    ori.tbl = data.frame(cell = rownames(cells), pseudotime = cells$pseudotime),
    mat = counts, mode = job$params$mode, mc.cores = job$threads
  )
  setNames(result$taustar.pv, result$gene)
}
