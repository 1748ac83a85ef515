# PseudotimeDE's negative binomial GAM, with pseudotime taken as fixed.
#| requires: [PseudotimeDE, SingleCellExperiment]
#| install: https://github.com/dsong-lab/PseudotimeDE
#| params: {model: nb}
#| subset: exact
#| seconds_per_million: 100
#| bytes_per_value: 400

run <- function(counts, cells, job) {
  # Its knots lie in [0, 1], and on a plain matrix it returns NA for every gene.
  time <- (cells$pseudotime - min(cells$pseudotime)) / diff(range(cells$pseudotime))
  result <- PseudotimeDE::runPseudotimeDE(
    gene.vec = rownames(counts),
    ori.tbl = data.frame(cell = rownames(cells), pseudotime = time), sub.tbl = NULL,
    mat = SingleCellExperiment::SingleCellExperiment(list(counts = counts)),
    model = job$params$model, mc.cores = job$threads, SIMPLIFY = FALSE
  )
  setNames(vapply(result, \(gene) as.double(gene$fix.pv), 0), rownames(counts))
}
